#pragma once

#include <string>
#include <vector>

#include "base/io/files.hpp"
#include "base/io/json.hpp"
#include "formats/scenario.hpp"
#include "real/session/messages.hpp"
#include "viz/report/run_report.hpp"
#include "workloads/timeline/timeline.hpp"

namespace gputwin::real {

struct Report {
  /// As the simulator writes it, less what cannot be measured, plus "measured".
  Json result;
  Timeline timeline;
  /// For people.
  std::string summary;
  std::vector<std::string> warnings;
  std::vector<OutputFile> more_files;
  /// What makes the run a failure although it has a result.
  std::string failure;
  viz::JobTimes job_times;
};

/// What the ranks of one run have left. Both lists are by rank.
struct Measurements {
  const Scenario& scenario;
  const Options& options;
  const std::vector<RankPlacement>& placements;
  const std::vector<RankRecord>& records;

  /// The ranks in the order of their GPUs.
  [[nodiscard]] std::vector<int> ranks_in_order() const;
  /// By repeat, the time of the slowest rank.
  [[nodiscard]] std::vector<Seconds> times(std::size_t series) const;
  /// What holds for any workload: how the run was repeated, and where it was not what the scenario describes.
  [[nodiscard]] Json method() const;
  [[nodiscard]] std::vector<std::string> warnings() const;
};

/// The repeats of one measurement.
struct Sample {
  explicit Sample(std::vector<Seconds> measured);

  /// Half the distance between the quartiles, over the median.
  [[nodiscard]] double spread() const;
  [[nodiscard]] Json json() const;

  std::vector<Seconds> times;
  Seconds median;
  Seconds least;
  Seconds most;
};

Report make_report(const Scenario& scenario, const Options& options, const std::vector<RankPlacement>& placements,
                   const std::vector<RankRecord>& records);
Report training_report(const Measurements& measured, const Training& training);
Report collective_report(const Measurements& measured, const CollectiveBenchmark& benchmark);

}  // namespace gputwin::real
