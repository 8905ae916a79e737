#include "workloads/training/format/layer_profile_format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>
#include <tuple>

#include "base/io/assumption_format.hpp"
#include "base/io/files.hpp"
#include "base/io/table.hpp"
#include "base/io/version.hpp"
#include "base/limits.hpp"
#include "hardware/catalogue/catalogue.hpp"

namespace gputwin::inline workloads {
namespace {

constexpr double longest_pass_s = 1e5;

/// The frameworks have several names for the length. A column that was ignored would let its rows serve any length.
constexpr auto optional_columns = std::to_array<std::string_view>(
    {"cp", "precision", "sequence_length", "seq_length", "seq_len", "sequence_len", "length"});
constexpr auto length_columns = std::span(optional_columns).subspan<2>();

/// What a row may leave out.
struct Setting {
  std::optional<int> sequence_length;
  std::optional<int> cp;
  std::optional<Precision> precision;
};

/// Collects rows under their GPUs' proper names.
class Rows {
 public:
  Rows(const Cluster& cluster, Training& training, int usual_cp)
      : cluster_(cluster), training_(training), usual_cp_(usual_cp) {}

  /// What is wrong with the row, with the mend; empty once it is added.
  std::string add(LayerTiming row, const Setting& setting) {
    if (std::ranges::find(cluster_.gpu_types, row.gpu, &GpuType::name) == cluster_.gpu_types.end()) {
      const GpuType* gpu = catalogue::find_gpu(row.gpu);
      if (gpu == nullptr) return "unknown GPU; " + catalogue::suggest_gpu(row.gpu);
      row.gpu = catalogue::family_named(row.gpu).empty() ? gpu->name : gpu->family;
    }
    row.sequence_length = setting.sequence_length.value_or(training_.sequence_length);
    row.cp = setting.cp.value_or(usual_cp_);
    row.precision = setting.precision.value_or(training_.precision);
    if (!seen_.emplace(row.gpu, row.tp, row.micro_batch, row.part, row.sequence_length, row.cp, row.precision).second) {
      return "an earlier row has the same gpu, tp, micro_batch and part, at the same length; keep one";
    }
    if (!setting.sequence_length) assume_length();
    training_.layer_profile.push_back(std::move(row));
    return "";
  }

 private:
  void assume_length() {
    assume(training_.assumed, "layer_profile",
           fmt::format(R"(layer_profile was measured on sequences of {} tokens; give its rows a "sequence_length")",
                       training_.sequence_length));
  }

  const Cluster& cluster_;
  Training& training_;
  int usual_cp_;
  std::set<std::tuple<std::string, int, int, LayerPart, int, int, Precision>> seen_;
};

Setting setting_of(const Table& table, std::size_t row) {
  const auto has = [&](std::string_view column) { return !table.text(row, column).empty(); };
  Setting setting;
  if (const auto length = std::ranges::find_if(length_columns, has); length != length_columns.end())
    setting.sequence_length = table.integer(row, *length, 1, limits::dimension);
  if (has("cp")) setting.cp = table.integer(row, "cp", 1, limits::gpus);
  if (has("precision"))
    setting.precision = static_cast<Precision>(table.position_in(row, "precision", precision_names));
  return setting;
}

Setting setting_of(const Field& row) {
  Setting setting;
  if (const auto length = row.find("sequence_length")) setting.sequence_length = length->integer(1, limits::dimension);
  if (const auto cp = row.find("cp")) setting.cp = cp->integer(1, limits::gpus);
  row.read("precision", setting.precision);
  return setting;
}

void read_table(const Field& field, Rows& rows) {
  const Table table(read_text_file(field.path()), field.path().string(),
                    {"gpu", "tp", "micro_batch", "part", "forward_s", "backward_s"}, {.expected = optional_columns});
  if (table.rows() == 0) field.fail("the file has only a header; add rows, or remove this key");
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const std::string problem =
        rows.add({std::string(table.text(row, "gpu")), table.integer(row, "tp", 1, limits::gpus),
                  table.integer(row, "micro_batch", 1, limits::batch),
                  static_cast<LayerPart>(table.position_in(row, "part", layer_part_names)),
                  Seconds(table.number(row, "forward_s", 0, longest_pass_s, "s")),
                  Seconds(table.number(row, "backward_s", 0, longest_pass_s, "s"))},
                 setting_of(table, row));
    if (!problem.empty()) table.fail(row, "gpu", problem);
  }
}

void read_list(const Field& field, Rows& rows) {
  for (const Field& row : field.items()) {
    row.allow({"gpu", "tp", "micro_batch", "part", "forward_s", "backward_s", "sequence_length", "cp", "precision"});
    const std::string problem =
        rows.add({row["gpu"].text(), row["tp"].integer(1, limits::gpus), row["micro_batch"].integer(1, limits::batch),
                  row["part"].choice<LayerPart>(), Seconds(row["forward_s"].number(0, longest_pass_s)),
                  Seconds(row["backward_s"].number(0, longest_pass_s))},
                 setting_of(row));
    if (!problem.empty()) row.fail_at("gpu", problem);
  }
}

}  // namespace

void read_layer_profile(const Field& field, const Cluster& cluster, Training& training) {
  // In version 1 a row was of whatever context-parallel degree its scenario had.
  Rows rows(cluster, training, scenario_version_of(field) == 1 ? training.plan.cp : 1);
  if (field.is_text()) {
    read_table(field, rows);
  } else {
    read_list(field, rows);
  }
}

Json write_layer_profile(const std::vector<LayerTiming>& rows) {
  Json json = Json::array();
  for (const LayerTiming& row : rows) {
    json.push(Json::object({{"gpu", row.gpu},
                            {"tp", row.tp},
                            {"micro_batch", row.micro_batch},
                            {"sequence_length", row.sequence_length},
                            {"cp", row.cp},
                            {"precision", name_of(row.precision)},
                            {"part", name_of(row.part)},
                            {"forward_s", row.forward.value()},
                            {"backward_s", row.backward.value()}}));
  }
  return json;
}

}  // namespace gputwin::inline workloads
