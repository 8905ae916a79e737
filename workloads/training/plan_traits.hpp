#pragma once

#include "workloads/training/plan.hpp"

namespace gputwin::inline workloads {

/// In what the pipelines of a plan are alike.
struct PlanTraits {
  /// The same batch and microbatch.
  bool equal_batches = true;
  bool equal_microbatch_counts = true;
  bool same_cuts = true;
  /// Each is cut as `even_split` cuts.
  bool even_cuts = true;
  /// One depth, and one size of stage.
  bool one_shape = true;
  int deepest = 1;
  int widest_tp = 1;
};

PlanTraits traits_of(const Plan& plan);

/// The GPUs as the ranks of a grid take them: stage by stage, and within a stage pipeline by pipeline.
std::vector<GpuId> rank_order(const Plan& plan);

}  // namespace gputwin::inline workloads
