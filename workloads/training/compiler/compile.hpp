#pragma once

#include "workloads/training/program.hpp"

namespace gputwin::inline workloads {

/// Turns a checked plan into what every GPU does in one step.
Program compile(const Training& training, const Cluster& cluster);

/// Gives a ring for each tensor-parallel rank of a stage, over the GPUs that share its sequences.
GpuGroups context_rings(const std::vector<GpuId>& gpus, int cp);

}  // namespace gputwin::inline workloads
