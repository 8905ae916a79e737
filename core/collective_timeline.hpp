#pragma once

#include "core/result.hpp"
#include "core/timeline.hpp"

namespace gputwin {

/// The sizes of a benchmark one after another, the same on every GPU.
Timeline collective_timeline(const CollectiveResult& result, const std::vector<GpuId>& gpus, const Cluster& cluster,
                             TimelineSize size = {});

}  // namespace gputwin
