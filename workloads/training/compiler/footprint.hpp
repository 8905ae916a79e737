#pragma once

#include <optional>
#include <span>
#include <vector>

#include "workloads/training/compiler/stage_spec.hpp"
#include "workloads/training/pipeline_schedule.hpp"

namespace gputwin::inline workloads {

/// One GPU computes with the `whole` weights of a unit, and its optimizer updates the `shard`.
struct LocalWeights {
  Weights whole;
  Weights shard;
};

LocalWeights local_weights(const UnitWork& work, const Training& training, int tp);

Footprint stage_footprint(const Training& training, const StageSpec& spec, const StageUnits& units,
                          const std::vector<Pass>& passes);

/// Gives the largest divisor of a pipeline's batch with which a layer list fits in the memory of each stage, and which
/// leaves enough microbatches to fill the pipeline. There is none if even one sample does not fit.
std::optional<int> largest_micro_batch(const Training& training, const Pipeline& pipeline,
                                       std::span<const Bytes> stage_memory);

}  // namespace gputwin::inline workloads
