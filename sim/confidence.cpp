#include "sim/confidence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/io/field.hpp"
#include "base/io/quantity_text.hpp"
#include "hardware/network/measured_fabric.hpp"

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
      : measured_(validation()[workload]) {
    const int nodes = cluster.nodes_holding(gpus);
    std::set<int> types;
    std::set<int> groups;
    for (const GpuId gpu : gpus) {
      types.insert(cluster.gpus[gpu].type);
      groups.insert(cluster.gpus[gpu].group);
    }
    for (const int type : types) expect("gpus", cluster.gpu_types[type].name, "the {}");
    std::set<NetworkKind> kinds;
    if (nodes > 1) kinds.insert(cluster.network.kind);
    for (const GroupLink& link : cluster.network.links) {
      if (groups.contains(link.groups[0]) && groups.contains(link.groups[1])) kinds.insert(link.kind);
    }
    for (const NetworkKind kind : kinds) expect("networks", name_of(kind), "{} networks");
    const int most_nodes = measured_["most_nodes"].integer(1, std::numeric_limits<int>::max());
    note_if(nodes > most_nodes, fmt::format("more than {} nodes", grouped_text(most_nodes)));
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
  std::vector<std::string> unvalidated_;
};

std::string nics_text(int nics, Bandwidth rate) {
  return fmt::format("{} NIC{} of {:g}Gb/s", nics, nics > 1 ? "s" : "", rate / gigabytes_per_second(1.0 / 8));
}

/// Says what is taken for the NICs that a curve ran over, unless that was stated or the cluster says it already.
std::optional<std::string> guess_of_nics(const Measurement& curve, const MeasuredNodes& nodes, const NodeGroup& group) {
  const std::string_view source = curve.source.empty() ? "a measurement" : std::string_view(curve.source);
  if (curve.nic_bandwidth && !curve.nic_bandwidth_assumed) return std::nullopt;
  if (nodes.stands_for_nics(curve)) {
    return fmt::format(
        "{} is taken to have run over their NICs and network, so its rate stands for any that could carry it; to "
        "try other NICs, import it again with --nics and --nic-bandwidth",
        source);
  }
  const int nics = curve.nic_bandwidth ? curve.nics.value_or(group.nics) : group.nics;
  const Bandwidth rate = curve.nic_bandwidth.value_or(nodes.bench().nic_rate());
  if (nics == group.nics && rate == group.nic_rate()) return std::nullopt;
  return fmt::format(
      "{} is taken to have run over {}, and is scaled to their {}; if it ran over others, import it "
      "again with --nics and --nic-bandwidth",
      source, nics_text(nics, rate), nics_text(group.nics, group.nic_rate()));
}

std::string rating_warning(std::string_view links, const NodeGroup& group, double share) {
  return fmt::format(R"(the {} of "{}" were measured at {} of their rating, and that is what is simulated)", links,
                     group.name, percent_text(share));
}

void report_inner_links(const MeasuredNodes& nodes, const NodeGroup& group, Result& result) {
  constexpr double far_above = 2;
  const LinkFactors factors = nodes.scaling_for(Pattern::ring, {1, group.gpus()}).factors;
  const double share = std::max(factors.nvlink, factors.pcie);
  if (share > far_above) result.warnings.push_back(rating_warning("links between the GPUs", group, share));
  const NodeGroup& bench = nodes.bench();
  if (bench.interconnect == group.interconnect && bench.interconnect_bandwidth == group.interconnect_bandwidth) return;
  result.assumed.push_back(fmt::format(
      "nodes \"{}\": the collectives that were measured are too fast for the links within these nodes, so they are "
      "scaled down from the GPUs' usual {}; import the logs again with `nvidia-smi topo -m` and --cluster",
      group.name, name_of(bench.interconnect)));
}

void report_nics(const MeasuredNodes& nodes, const NodeGroup& group, Result& result) {
  constexpr double far_below = 0.7;
  const MeasuredNodes::Size size{2, group.gpus()};
  const Measurement* curve = nodes.reference_curve(Pattern::ring, size);
  if (curve == nullptr) return;
  if (const auto guess = guess_of_nics(*curve, nodes, group))
    result.assumed.push_back(fmt::format(R"(nodes "{}": {})", group.name, *guess));
  const MeasuredNodes::Scaling scaling = nodes.scaling_for(Pattern::ring, size);
  const double share = scaling.factors.network * scaling.nic_factor;
  if (group.nic_bandwidth && share < far_below) result.warnings.push_back(rating_warning("NICs", group, share));
}

void report_links(const Cluster& cluster, const std::vector<GpuId>& gpus, Result& result) {
  std::set<int> groups;
  std::set<const GpuType*> types;
  for (const GpuId gpu : gpus) {
    groups.insert(cluster.gpus[gpu].group);
    types.insert(&cluster.type_of(gpu));
  }
  const int nodes_in_use = cluster.nodes_holding(gpus);
  MeasuredFabric fabric(cluster);
  for (const int group : groups) {
    const MeasuredNodes* nodes = fabric.nodes_of_group(group, {types.begin(), types.end()});
    if (nodes == nullptr) continue;
    if (std::ssize(gpus) > nodes_in_use) report_inner_links(*nodes, cluster.groups[group], result);
    if (nodes_in_use > 1) report_nics(*nodes, cluster.groups[group], result);
  }
}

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

void report_calibration(const Scenario& scenario, Result& result) {
  const Cluster& cluster = scenario.cluster;
  if (cluster.calibration.empty()) return;
  const auto* training = std::get_if<Training>(&scenario.workload);
  const std::vector<GpuId> gpus = scenario.gpus_in_use();
  result.sources = figure_sources(cluster, gpus, training != nullptr ? &training->framework : nullptr);
  for (const Profile& profile : cluster.calibration) {
    const bool used = std::ranges::count(result.sources, profile.name, &FigureSource::profile) > 0;
    if (used || training == nullptr || profile.frameworks.empty() || !profile.gpus.empty()) continue;
    result.warnings.push_back(fmt::format("the profile {} changes nothing here: it is of {}, and this is {}",
                                          profile.name, profile.frameworks.front().target, training->framework.name));
  }
  report_links(cluster, gpus, result);
}

}  // namespace gputwin::sim
