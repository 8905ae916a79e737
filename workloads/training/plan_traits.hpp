#pragma once

#include "workloads/training/plan.hpp"

namespace gputwin::inline workloads {

/// The degrees of a plan, and the ways in which its pipelines are alike.
struct PlanTraits {
  /// All have the same batch and the same microbatch.
  bool equal_batches = true;
  bool equal_microbatch_counts = true;
  bool same_cuts = true;
  /// Each is cut as `even_split` cuts.
  bool even_cuts = true;
  /// All have one depth, and their stages at each position have one size.
  bool same_sizes = true;
  /// All have one depth, and all their stages have one size.
  bool one_shape = true;
  int deepest = 1;
  int widest_tp = 1;
  int cp = 1;
  int dp = 1;
};

PlanTraits traits_of(const Plan& plan);

/// Lists the GPUs as the ranks of a grid take them: stage by stage, and within a stage pipeline by pipeline.
std::vector<GpuId> rank_order(const Plan& plan);

}  // namespace gputwin::inline workloads
