#pragma once

#include "sim/simulate.hpp"

namespace gputwin::sim {

/// The replay's traces must have been read.
Simulation simulate_replay(const Scenario& scenario, const TraceReplay& replay, const SimulationOptions& options);

}  // namespace gputwin::sim
