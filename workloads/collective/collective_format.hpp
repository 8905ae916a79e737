#pragma once

#include "base/io/field.hpp"
#include "workloads/collective/collective_benchmark.hpp"

namespace gputwin::inline workloads {

CollectiveBenchmark read_collective(const Field& field, const Cluster& cluster);
Json write_collective(const CollectiveBenchmark& benchmark);

}  // namespace gputwin::inline workloads
