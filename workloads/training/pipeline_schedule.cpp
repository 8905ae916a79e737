#include "workloads/training/pipeline_schedule.hpp"

#include <algorithm>

namespace gputwin::inline workloads {
namespace {

/// Microbatches go through the chunks in groups of `depth`; backward passes take the chunks in reverse.
Pass nth_pass(Phase phase, int index, int depth, int chunks) {
  const int chunk = index / depth % chunks;
  return {phase, phase == Phase::forward ? chunk : chunks - 1 - chunk,
          index / (depth * chunks) * depth + index % depth};
}

}  // namespace

std::vector<Pass> schedule_passes(Schedule schedule, int stage, int depth, int chunks, int microbatches) {
  const int total = microbatches * chunks;
  const int warm_up = schedule == Schedule::gpipe ? total : std::min(total, warm_up_passes(stage, depth, chunks));
  // ZB-H1 (Qi et al. 2024): stage i puts off its weight gradients by i passes, to fill the bubble at the end.
  const bool split = schedule == Schedule::zero_bubble;
  std::vector<Pass> passes;
  for (int index = 0; index < warm_up + total + (split ? stage : 0); ++index) {
    const int backward = index - warm_up;
    if (index < total) passes.push_back(nth_pass(Phase::forward, index, depth, chunks));
    if (backward >= 0 && backward < total) passes.push_back(nth_pass(Phase::backward, backward, depth, chunks));
    if (split && backward >= stage) passes.push_back({Phase::weight_gradient, 0, backward - stage});
  }
  return passes;
}

}  // namespace gputwin::inline workloads
