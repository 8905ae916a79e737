#include "workloads/training/compiler/micro_batch.hpp"

#include <algorithm>
#include <functional>

#include "workloads/training/compiler/footprint.hpp"
#include "workloads/training/gpu_use.hpp"

namespace gputwin::inline workloads {
namespace {

/// With this many microbatches for each stage, the bubble is under a fifth of the step (Huang et al. 2019).
constexpr int microbatches_per_stage = 4;

/// Gives each stage's footprint with microbatches of one sample. Under GPipe, it is that of one microbatch.
std::vector<Footprint> footprints_of_one_sample(const Training& training, const Pipeline& pipeline) {
  const Plan& plan = training.plan;
  const int depth = pipeline.depth();
  // The other schedules have been through their steady state after three microbatches for each stage.
  const int microbatches = plan.schedule == Schedule::gpipe ? 1 : std::min(pipeline.batch, 3 * depth);
  const std::vector<UnitRange> chunks = cut_units(training.model, pipeline, plan.virtual_stages);
  std::vector<Footprint> footprints;
  for (int stage = 0; stage < depth; ++stage) {
    StageSpec spec{.stage = stage, .depth = depth, .microbatches = microbatches};
    for (int chunk = stage; chunk < std::ssize(chunks); chunk += depth) spec.chunks.push_back(chunks[chunk]);
    const std::vector<Pass> passes = schedule_passes(plan.schedule, stage, depth, plan.virtual_stages, microbatches);
    footprints.push_back(stage_footprint(training, spec, StageUnits(training, spec), passes));
  }
  return footprints;
}

bool fills(const Plan& plan, int depth, int microbatches) {
  if (depth == 1) return true;
  return microbatches >= microbatches_per_stage * depth && (plan.virtual_stages == 1 || microbatches % depth == 0);
}

std::vector<int> divisors_from_largest(int number) {
  std::vector<int> divisors;
  for (int divisor = 1; divisor <= number / divisor; ++divisor) {
    if (number % divisor == 0) divisors.insert(divisors.end(), {divisor, number / divisor});
  }
  std::ranges::sort(divisors, std::greater());
  return divisors;
}

}  // namespace

std::optional<int> largest_micro_batch(const Training& training, const Pipeline& pipeline,
                                       std::span<const Bytes> stage_memory) {
  const std::vector<Footprint> footprints = footprints_of_one_sample(training, pipeline);
  for (const int size : divisors_from_largest(pipeline.batch)) {
    if (size > 1 && !fills(training.plan, pipeline.depth(), pipeline.batch / size)) continue;
    const auto fits = [&](Footprint footprint, Bytes memory) {
      // GPipe keeps the activations of the whole batch, however it is divided.
      footprint.activations *= training.plan.schedule == Schedule::gpipe ? pipeline.batch : size;
      footprint.buffers *= size;
      return memory_use(footprint, training.framework.constants).total() <= memory;
    };
    if (std::ranges::equal(footprints, stage_memory, fits)) return size;
  }
  return std::nullopt;
}

bool micro_batch_is_default(const Training& training) {
  return std::ranges::count(training.assumed, "micro_batch", &Assumption::key) > 0;
}

}  // namespace gputwin::inline workloads
