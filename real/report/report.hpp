#pragma once

#include <string>
#include <vector>

#include "base/io/files.hpp"
#include "base/io/json.hpp"
#include "formats/result.hpp"
#include "formats/scenario.hpp"
#include "real/session/messages.hpp"
#include "viz/report/run_report.hpp"
#include "workloads/timeline/timeline.hpp"
#include "workloads/training/program.hpp"

namespace gputwin::real {

struct Report {
  Result result;
  Timeline timeline;
  /// This text follows the figures in the summary.
  std::string details;
  std::vector<OutputFile> more_files;
  /// This says why the run is a failure although it has a result.
  std::string failure;
  viz::JobTimes job_times;
};

/// The ranks of one run have left these. Both lists are indexed by rank.
struct Measurements {
  const Scenario& scenario;
  const Options& options;
  const std::vector<RankPlacement>& placements;
  const std::vector<RankRecord>& records;

  [[nodiscard]] std::vector<int> ranks_in_gpu_order() const;
  /// Each repeat counts with the time of its slowest rank.
  [[nodiscard]] Repeats repeats(std::size_t series) const;
  /// Says how the run was repeated and checked.
  [[nodiscard]] Json method() const;
  /// Lists where the run was not what the scenario describes, whatever the workload.
  [[nodiscard]] std::vector<std::string> warnings() const;
};

Report make_report(const Scenario& scenario, const Options& options, const std::vector<RankPlacement>& placements,
                   const std::vector<RankRecord>& records);
Report training_report(const Measurements& measured, const Training& training);
Report collective_report(const Measurements& measured, const CollectiveBenchmark& benchmark);

/// This is what one rank did in the median step, in the simulator's terms.
struct RankStep {
  TimeSplit time;
  GpuTrack track;
};

/// Gives each rank's step. A transfer counts from when its last rank was ready; before that, the others are waiting.
std::vector<RankStep> view_step(const Measurements& measured, const Program& program, Seconds step_time);

}  // namespace gputwin::real
