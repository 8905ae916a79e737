#pragma once

#include "hardware/cost/power.hpp"
#include "workloads/training/program.hpp"
#include "workloads/training/training_result.hpp"

namespace gputwin::inline workloads {

/// Gives the memory that a framework needs for these tensors, with its own copies, workspaces and unused reservations:
///
///     activations = kept x activation_factor + logits x logit_copies
///     short-lived = max(0, buffers x buffer_factor - logits x logit_copies) + gathered weights
///     buffers     = short-lived + (activations + short-lived) x allocator_slack + workspace
MemoryUse memory_use(const Footprint& footprint, const FrameworkConstants& framework);

/// A GPU draws its idle power throughout. It adds the rest of its busy power while it computes, and a share of that
/// rest while it only communicates.
Joules gpu_energy(const GpuType& gpu, const OperatingPoint& point, const TimeSplit& time);

}  // namespace gputwin::inline workloads
