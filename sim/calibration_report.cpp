#include "sim/calibration_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/io/quantity_text.hpp"
#include "sim/fabric/measured_fabric.hpp"

namespace gputwin {
namespace {

void warn_of_rates_unlike_ratings(const Cluster& cluster, const std::vector<GpuId>& gpus,
                                  std::vector<std::string>& warnings) {
  constexpr double far_below = 0.7;
  constexpr double far_above = 2;
  std::set<int> groups;
  for (const GpuId gpu : gpus) groups.insert(cluster.gpus[gpu].group);
  const bool crosses_nodes = cluster.nodes_holding(gpus) > 1;
  MeasuredFabric fabric(cluster);
  for (const int group : groups) {
    const auto warn = [&](std::string_view links, double share) {
      warnings.push_back(fmt::format(
          R"(the {} of "{}" were measured at {} of their rating, and that is what is simulated{})", links,
          cluster.groups[group].name, percent_text(share),
          share > 1 ? "; if the profile is of other links, remove it or import it again with their rating" : ""));
    };
    const double within = gpus.size() > 1 ? fabric.node_factor(group).value_or(1) : 1;
    if (within > far_above) warn("links between the GPUs", within);
    const double between = crosses_nodes ? fabric.network_factor(group).value_or(1) : 1;
    if (between < far_below || between > far_above) warn("NICs", between);
  }
}

}  // namespace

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
  warn_of_rates_unlike_ratings(cluster, gpus, result.warnings);
}

}  // namespace gputwin
