#pragma once

#include <vector>

#include "hardware/cost/collective_time.hpp"
#include "hardware/network/gpu_groups.hpp"

namespace gputwin::inline hardware {

/// Gives the pattern in which nccl-tests runs a collective over these GPUs.
GpuGroups benchmark_groups(CollectiveOp op, const std::vector<GpuId>& gpus);

/// Counts the nodes that a measured collective ran on, if they were like those of a group.
int nodes_of(const Measurement& measurement, const NodeGroup& group);

/// Gives the group that a measured collective would have on nodes like those of `group`, by the ratings alone. The
/// links that the measurement names take the place of the group's.
GroupShape benchmark_shape(const Measurement& measurement, const NodeGroup& group, const Cluster& cluster);

}  // namespace gputwin::inline hardware
