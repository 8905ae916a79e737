#pragma once

#include "formats/scenario.hpp"

namespace gputwin::study {

/// What simulating this training scenario will cost, in simulations of the smallest kind. It is counted from the
/// events of the step, so it is the same on every machine.
double simulation_effort(const Scenario& scenario);
/// Of setting a simulation up.
double least_effort(const Cluster& cluster);

}  // namespace gputwin::study
