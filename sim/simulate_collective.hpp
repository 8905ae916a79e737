#pragma once

#include "sim/simulate.hpp"

namespace gputwin::sim {

/// A collective alone on the cluster meets only its own traffic, so its route gives its time with no events.
Simulation simulate_collective(const Cluster& cluster, const CollectiveBenchmark& benchmark,
                               const SimulationOptions& options);

}  // namespace gputwin::sim
