#pragma once

#include "sim/simulate.hpp"

namespace gputwin::sim {

Simulation simulate_training(const Scenario& scenario, const Training& training, const SimulationOptions& options);

}  // namespace gputwin::sim
