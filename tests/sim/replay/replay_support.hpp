#pragma once

#include <fmt/format.h>

#include "formats/scenario_format.hpp"
#include "sim/simulate.hpp"
#include "tests/support/support.hpp"

namespace gputwin::sim {

inline std::string nodes_of(std::string_view gpu, int gpus, int count = 1, std::string_view nic = "100Gb/s") {
  return fmt::format(R"({{"nodes": [{{"gpu": {}, "gpus": {}, "count": {}, "nic_bandwidth": "{}"}}]}})", gpu, gpus,
                     count, nic);
}

inline Simulation replay_of(const std::string& trace, std::string_view cluster,
                            const std::vector<std::string>& overrides = {}) {
  const Scenario scenario = scenario_of(
      fmt::format(R"({{"cluster": {}, "replay": {{"trace": {}}}}})", cluster, Json(trace).compact()), overrides);
  return simulate(scenario, {.timeline = true});
}

inline ReplayResult replayed(const std::string& trace, std::string_view cluster,
                             const std::vector<std::string>& overrides = {}) {
  const ReplayResult result = std::get<ReplayResult>(replay_of(trace, cluster, overrides).result.figures);
  Seconds sum;
  for (const Seconds part : result.parts) sum += part;
  EXPECT_NEAR(sum.value(), result.step_time.value(), 1e-9);
  return result;
}

inline double in_microseconds(Seconds time) { return time / microseconds(1); }

/// What a `collective` scenario gives, in microseconds.
inline double collective_time(std::string_view op, double bytes, std::string_view cluster) {
  const Scenario scenario =
      scenario_of(fmt::format(R"({{"cluster": {}, "collective": {{"op": "{}", "bytes": {}}}}})", cluster, op, bytes));
  return in_microseconds(std::get<CollectiveResult>(simulate(scenario).result.figures).points.at(0).time);
}

}  // namespace gputwin::sim
