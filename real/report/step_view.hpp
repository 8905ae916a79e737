#pragma once

#include "formats/result.hpp"
#include "real/report/report.hpp"
#include "workloads/training/program.hpp"

namespace gputwin::real {

/// This is what one rank did in the median step, in the simulator's terms.
struct RankStep {
  TimeSplit time;
  GpuTrack track;
};

/// Gives each rank's step. A transfer counts from when its last rank was ready; before that, the others are waiting.
std::vector<RankStep> view_step(const Measurements& measured, const Program& program, Seconds step_time);

}  // namespace gputwin::real
