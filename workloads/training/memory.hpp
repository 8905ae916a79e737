#pragma once

#include "workloads/training/training_result.hpp"

namespace gputwin::inline workloads {

/// What a framework makes of these tensors: its own copies, workspaces and unused reservations.
MemoryUse memory_use(const Footprint& footprint, const FrameworkConstants& framework);

}  // namespace gputwin::inline workloads
