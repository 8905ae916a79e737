#include "workloads/model/model.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "base/limits.hpp"

namespace gputwin::inline workloads {
namespace {

std::string indivisible_part(const Model& model, int tp) {
  for (const BlockList::Kind& kind : model.block_kinds()) {
    std::string part = std::visit([&](const auto& mixer) { return mixer.indivisible_by(tp); }, kind.block.mixer);
    if (!part.empty()) return part;
  }
  return "";
}

}  // namespace

int Model::layers() const {
  return std::visit([](const auto& units) { return units.layer_count(); }, shape);
}

double Model::parameters() const {
  return std::visit([](const auto& units) { return units.parameters(); }, shape);
}

double Model::tied_parameters() const {
  return transformer() != nullptr ? transformer()->head.tied_parameters(*transformer()) : 0;
}

Flops Model::training_flops(int sequence_length, int lora_rank) const {
  return std::visit([&](const auto& units) { return units.training_flops(sequence_length, lora_rank); }, shape);
}

Bytes Model::sample_bytes() const {
  const auto* list = std::get_if<LayerList>(&shape);
  return list != nullptr ? list->sample_bytes : Bytes();
}

int Model::experts() const {
  int divisor = 0;
  for (const BlockList::Kind& kind : block_kinds()) {
    if (const auto* experts = kind.block.part<Experts>()) divisor = std::gcd(divisor, experts->count);
  }
  return divisor;
}

const std::vector<BlockList::Kind>& Model::block_kinds() const {
  static const BlockList none;
  return (transformer() != nullptr ? transformer()->blocks : none).kinds();
}

std::string tensor_split_problem(const Model& model, int tp) {
  if (tp > 1 && model.transformer() == nullptr)
    return "a layer list cannot be split among tensor-parallel ranks; use 1";
  const std::string part = indivisible_part(model, tp);
  if (part.empty()) return "";
  const int heads = model.block_kinds().front().block.heads();
  std::vector<int> valid;
  for (int other = 1; other <= std::min(heads, limits::gpus_per_node); ++other) {
    if (heads % other == 0 && indivisible_part(model, other).empty()) valid.push_back(other);
  }
  return fmt::format("{} ranks cannot share {}; use one of {}", tp, part, fmt::join(valid, ", "));
}

UnitRange layer_units(const Model& model) {
  const int first = std::visit([](const auto& units) { return units.units_at_each_end; }, model.shape);
  return {first, first + model.layers()};
}

int unit_count(const Model& model) { return model.layers() + 2 * layer_units(model).first; }

int layers_in(const Model& model, UnitRange units) {
  const UnitRange layers = layer_units(model);
  return std::min(units.end, layers.end) - std::max(units.first, layers.first);
}

int unit_kind(const Model& model, int unit) {
  return std::visit([&](const auto& units) { return units.unit_kind(unit); }, model.shape);
}

std::vector<UnitRange> alike_runs(const Model& model) {
  std::vector<UnitRange> runs;
  for (int unit = 0; unit < unit_count(model); ++unit) {
    if (unit == 0 || unit_kind(model, unit) != unit_kind(model, unit - 1)) runs.push_back({.first = unit});
    runs.back().end = unit + 1;
  }
  return runs;
}

UnitWork unit_work(const Model& model, int unit, const PassShape& pass) {
  return std::visit([&](const auto& units) { return units.unit_work(unit, pass); }, model.shape);
}

double unit_input_width(const Model& model, int unit) {
  return std::visit([&](const auto& units) { return units.unit_input_width(unit); }, model.shape);
}

}  // namespace gputwin::inline workloads
