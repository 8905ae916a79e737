#pragma once

#include <optional>
#include <span>

#include "workloads/training/training.hpp"

namespace gputwin::inline workloads {

/// Gives the largest divisor of a pipeline's batch with which a layer list fits in the memory of each stage, and which
/// leaves enough microbatches to fill the pipeline. There is none if even one sample does not fit.
std::optional<int> largest_micro_batch(const Training& training, const Pipeline& pipeline,
                                       std::span<const Bytes> stage_memory);

/// Tells whether the reader chose the microbatch, so that it may change with the plan.
bool micro_batch_is_default(const Training& training);

}  // namespace gputwin::inline workloads
