#pragma once

#include "formats/scenario.hpp"

namespace gputwin::study {

/// Gives what simulating this training scenario will cost, in simulations of the smallest kind. It is counted from the
/// events of the step, so it is the same on every machine.
double simulation_effort(const Scenario& scenario);
/// Gives the effort of setting a simulation up.
double least_effort(const Cluster& cluster);

}  // namespace gputwin::study
