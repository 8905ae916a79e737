#pragma once

#include <vector>

#include "workloads/training/program.hpp"

namespace gputwin::inline workloads {

struct StageShape {
  int tp = 1;
  int micro_batch = 1;
  /// It is false if one of the stage's GPUs runs standard attention, which keeps the scores.
  bool fused_attention = true;
};

/// Describes to the model's units how a stage runs them.
PassShape pass_shape(const Training& training, const StageShape& stage);
/// Gives the tensor that enters a unit, over all the ranks of a stage.
Bytes unit_input(const Training& training, int micro_batch, int unit);
/// Gives the units of each virtual stage. Chunk c of stage s is at c x depth + s.
std::vector<UnitRange> cut_units(const Model& model, const Pipeline& pipeline, int chunks);

}  // namespace gputwin::inline workloads
