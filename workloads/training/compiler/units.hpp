#pragma once

#include <vector>

#include "workloads/training/program.hpp"
#include "workloads/training/unit_ranges.hpp"

namespace gputwin::inline workloads {

/// Counted over all the ranks that share the unit.
struct Weights {
  double count = 0;
  double trained = 0;
};

/// What one GPU does and keeps for one unit and one microbatch.
struct UnitWork {
  std::optional<LayerPart> part;
  std::vector<Op> forward;
  /// Includes recomputation, and the weight gradients unless the schedule splits them off.
  std::vector<Op> backward;
  std::vector<Op> weight_gradient;
  bool recomputes_forward = false;
  Weights dense;
  Weights experts;
  /// From the forward pass until the backward one.
  Bytes kept;
  Bytes logits;
  Bytes buffers;
};

/// The size of a stage and of its microbatch.
struct StageShape {
  int tp = 1;
  int micro_batch = 1;
  /// False if one of its GPUs runs standard attention, which keeps the scores.
  bool fused_attention = true;
};

/// Units of one kind do the same work.
int unit_kind(const Model& model, int unit);
UnitWork unit_work(const Training& training, const StageShape& shape, int unit);
/// The tensor that enters a unit, over all the ranks of a stage.
Bytes unit_input(const Training& training, int micro_batch, int unit);
/// The arithmetic that training on one sequence or sample needs.
Flops model_flops(const Training& training);

}  // namespace gputwin::inline workloads
