#pragma once

#include <vector>

#include "workloads/training/program.hpp"

namespace gputwin::inline workloads {

struct Pass {
  Phase phase = Phase::forward;
  int chunk = 0;
  int microbatch = 0;
};

/// The order in which one stage of a pipeline makes its passes.
std::vector<Pass> schedule_passes(Schedule schedule, int stage, int depth, int chunks, int microbatches);

}  // namespace gputwin::inline workloads
