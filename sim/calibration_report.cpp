#include "sim/calibration_report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/io/quantity_text.hpp"
#include "sim/fabric/measured_fabric.hpp"

namespace gputwin {

void report_calibration(const Scenario& scenario, Result& result) {
  constexpr double far_below = 0.7;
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
  if (cluster.nodes_holding(gpus) == 1) return;
  MeasuredFabric fabric(cluster);
  for (int group = 0; group < std::ssize(cluster.groups); ++group) {
    const double share = fabric.network_factor(group).value_or(1);
    if (share >= far_below) continue;
    result.warnings.push_back(
        fmt::format(R"(the NICs of "{}" were measured at {} of their rating, and that is what is simulated)",
                    cluster.groups[group].name, percent_text(share)));
  }
}

}  // namespace gputwin
