#pragma once

#include "workloads/collective/collective_benchmark.hpp"
#include "workloads/timeline/timeline.hpp"

namespace gputwin::inline workloads {

/// The sizes of a benchmark one after another, the same on every GPU.
Timeline collective_timeline(const CollectiveResult& result, const std::vector<GpuId>& gpus, const Cluster& cluster,
                             TimelineSize size = {});

}  // namespace gputwin::inline workloads
