#pragma once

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

}  // namespace gputwin::inline workloads
