#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "workloads/training/training.hpp"

// These rules say which plans are valid. The reader refuses a plan that breaks one, and the planner proposes none.

namespace gputwin::inline workloads {

struct PlanFault {
  /// This key of the scenario is to blame. It is `micro_batch`, or else a key of `plan`.
  std::string_view key;
  /// It says what is wrong and how to fix it.
  std::string problem;
};

/// Finds the first rule that the options break on pipelines with these traits. `training.plan` is not read.
std::optional<PlanFault> plan_fault(const Training& training, const PlanOptions& options, const PlanTraits& traits);
/// Finds why the schedule cannot run this many microbatches through a pipeline.
std::optional<PlanFault> microbatch_fault(const PlanOptions& options, int microbatches, int depth);

/// Says whether a plan of `gpus` GPUs may use this type. NCCL does not run across MIG slices, so a slice trains only
/// alone.
inline bool trains_on(const Cluster& cluster, int type, int gpus) {
  return gpus == 1 || cluster.slice_kind(type) == nullptr;
}
bool allows_unlike_cuts(const PlanOptions& options, int cp);
bool allows_unequal_batches(const PlanOptions& options, int cp);
/// A pipeline's number of microbatches must be a multiple of this.
constexpr int microbatch_round(const PlanOptions& options, int depth) { return options.virtual_stages > 1 ? depth : 1; }

/// Gives the multiples of `step` next below and above `value`, as "8 or 16".
std::string nearest_multiples(std::int64_t value, std::int64_t step);

}  // namespace gputwin::inline workloads
