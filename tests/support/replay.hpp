#pragma once

#include "tests/support/support.hpp"
#include "workloads/timeline/timeline.hpp"

namespace gputwin {

/// A simulated replay, with its jobs at hand by name.
struct Replayed : JobsResult {
  explicit Replayed(Scenario given);

  [[nodiscard]] const std::vector<Job>& jobs() const { return std::get<JobList>(scenario.workload).jobs; }
  [[nodiscard]] std::size_t position_of(std::string_view id) const;
  [[nodiscard]] const JobOutcome& of(std::string_view id) const { return outcomes.at(position_of(id)); }
  [[nodiscard]] const std::vector<GpuId>& gpus_of(std::string_view id) const { return places.at(position_of(id)).gpus; }
  /// These are in order of submission.
  [[nodiscard]] std::vector<double> starts() const;
  [[nodiscard]] std::vector<double> finishes() const;

  Scenario scenario;
  Timeline timeline;
};

/// Replays `jobs` on `nodes`, both JSON lists. The overrides give the scheduler and the rest.
Replayed replay(std::string_view nodes, std::string_view jobs, const std::vector<std::string>& overrides = {});
/// A file of scenarios/, without its ending.
Replayed replay_example(std::string_view name, const std::vector<std::string>& overrides = {});

testing::Matcher<const std::vector<double>&> are_near(const std::vector<double>& values, double tolerance = 1e-6);

}  // namespace gputwin
