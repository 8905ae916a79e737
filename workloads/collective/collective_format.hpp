#pragma once

#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "workloads/collective/collective_benchmark.hpp"

namespace gputwin::inline workloads {

CollectiveBenchmark read_collective(const Field& field, const Cluster& cluster);
Json write_collective(const CollectiveBenchmark& benchmark, const Cluster& cluster);
Schema collective_schema();

void add_figures(Json& json, const CollectiveResult& result, const Confidence& confidence);
std::string summarize(const CollectiveResult& result, const Confidence& confidence);

}  // namespace gputwin::inline workloads
