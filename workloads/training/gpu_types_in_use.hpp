#pragma once

#include <vector>

#include "workloads/training/plan.hpp"

namespace gputwin::inline workloads {

/// The types point into a cluster, and keep its order.
using GpuTypes = std::vector<const GpuType*>;

GpuTypes gpu_types_in(const Plan& plan, const Cluster& cluster);
GpuTypes all_gpu_types(const Cluster& cluster);

}  // namespace gputwin::inline workloads
