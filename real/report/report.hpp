#pragma once

#include <string>
#include <vector>

#include "base/io/json.hpp"
#include "formats/result.hpp"
#include "formats/scenario.hpp"
#include "real/session/messages.hpp"
#include "workloads/timeline/timeline.hpp"

namespace gputwin::real {

struct Report {
  Result result;
  Timeline timeline;
  /// This text follows the figures in the summary.
  std::string details;
  /// This says why the run is a failure although it has a result.
  std::string failure;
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

}  // namespace gputwin::real
