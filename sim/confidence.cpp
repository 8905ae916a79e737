#include "sim/confidence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/io/data_files.hpp"
#include "base/io/quantity_text.hpp"

namespace gputwin::sim {
namespace {

const Field& validation() {
  static const Field file = data_file("validation");
  return file;
}

/// Compares a scenario with what scripts/fit found in one kind of measurement.
class Coverage {
 public:
  Coverage(std::string_view workload, const std::vector<GpuId>& gpus, const Cluster& cluster)
      : measured_(validation()[workload]), nodes_(cluster.nodes_holding(gpus)) {
    std::set<int> types;
    std::set<int> groups;
    for (const GpuId gpu : gpus) {
      types.insert(cluster.gpus[gpu].type);
      groups.insert(cluster.gpus[gpu].group);
    }
    for (const int type : types) expect("gpus", cluster.gpu_types[type].name, "the {}");
    std::set<NetworkKind> kinds;
    if (nodes_ > 1) kinds.insert(cluster.network.kind);
    for (const GroupLink& link : cluster.network.links) {
      if (groups.contains(link.groups[0]) && groups.contains(link.groups[1])) kinds.insert(link.kind);
    }
    for (const NetworkKind kind : kinds) expect("networks", name_of(kind), "{} networks");
    const int most_nodes = measured_["most_nodes"].integer(1, std::numeric_limits<int>::max());
    note_if(nodes_ > most_nodes, fmt::format("more than {} nodes", grouped_text(most_nodes)));
  }

  void expect(std::string_view list, std::string_view name, fmt::format_string<std::string_view&> phrase) {
    const auto known = measured_[list].items();
    note_if(std::ranges::find(known, name, &Field::text) == known.end(), fmt::format(phrase, name));
  }

  void note_if(bool unvalidated, std::string what) {
    if (unvalidated) unvalidated_.push_back(std::move(what));
  }

  [[nodiscard]] Confidence confidence() const {
    const auto range = measured_[unvalidated_.empty() ? "inside" : "outside"].items();
    return {.low = range.at(0).number(0, 1), .high = range.at(1).number(1, 100), .unvalidated = unvalidated_};
  }

 private:
  Field measured_;
  int nodes_;
  std::vector<std::string> unvalidated_;
};

}  // namespace

MemoryError memory_error() {
  const auto range = validation()["training"]["memory"].items();
  return {range.at(0).number(0, 1), range.at(1).number(1, 100)};
}

Confidence confidence_in(const Training& training, const Cluster& cluster) {
  const std::vector<GpuId> gpus = training.plan.gpus();
  Coverage coverage("training", gpus, cluster);
  coverage.expect("frameworks", training.framework.name, "the {} framework");
  coverage.expect("schedules", name_of(training.plan.schedule), "the {} schedule");
  coverage.note_if(training.model.transformer() == nullptr, "layer-list models");
  coverage.note_if(training.lora_rank > 0, "LoRA");
  const bool capped =
      std::ranges::any_of(gpus, [&](GpuId gpu) { return cluster.group_of(gpu).power_limit.has_value(); });
  coverage.note_if(capped || cluster.power_budget, "power limits");
  Confidence confidence = coverage.confidence();
  const MemoryError memory = memory_error();
  confidence.memory_low = memory.low;
  confidence.memory_high = memory.high;
  return confidence;
}

Confidence confidence_in(const CollectiveBenchmark& benchmark, const Cluster& cluster) {
  Coverage coverage("collective", benchmark.gpus(cluster), cluster);
  coverage.expect("ops", name_of(benchmark.op), "{}");
  return coverage.confidence();
}

}  // namespace gputwin::sim
