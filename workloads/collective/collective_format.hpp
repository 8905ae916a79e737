#pragma once

#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "workloads/collective/collective_benchmark.hpp"
#include "workloads/timeline/timeline.hpp"

namespace gputwin::inline workloads {

CollectiveBenchmark read_collective(const Field& field, const Cluster& cluster);
Json write_collective(const CollectiveBenchmark& benchmark, const Cluster& cluster);
Schema collective_schema();

void add_figures(Json& json, const CollectiveResult& result, const Confidence& confidence);
std::string summarize(const CollectiveResult& result, const Confidence& confidence);

/// Lays the sizes of a benchmark one after another, the same on every GPU.
Timeline collective_timeline(const CollectiveResult& result, const std::vector<GpuId>& gpus, const Cluster& cluster,
                             TimelineSize size = {});

}  // namespace gputwin::inline workloads
