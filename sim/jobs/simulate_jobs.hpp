#pragma once

#include "sim/simulate.hpp"

namespace gputwin::sim {

/// Replays the jobs under their scheduler, until each has ended or been rejected.
Simulation simulate_jobs(const Scenario& scenario, const JobList& list, const SimulationOptions& options);

}  // namespace gputwin::sim
