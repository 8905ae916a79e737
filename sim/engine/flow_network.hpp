#pragma once

#include <vector>

#include "base/units.hpp"
#include "hardware/network/link_load.hpp"

namespace gputwin::sim {

/// Links, and the routes that flows take over them. Flows that meet share by max-min fairness.
struct FlowNetwork {
  std::vector<Bandwidth> capacities;
  std::vector<std::vector<LinkLoad>> routes;
};

/// The same network with whole weights, which are all that SimGrid takes: each link is measured in a unit of its own.
/// A weight that no small unit divides is rounded up, so no capacity is ever exceeded.
FlowNetwork with_whole_weights(FlowNetwork network);

}  // namespace gputwin::sim
