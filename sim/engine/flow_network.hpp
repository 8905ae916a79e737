#pragma once

#include <vector>

#include "base/units.hpp"
#include "hardware/network/links.hpp"

namespace gputwin::sim {

/// Flows take routes over links, and those that meet share a link by max-min fairness.
struct FlowNetwork {
  std::vector<Bandwidth> capacities;
  std::vector<std::vector<LinkLoad>> routes;
};

/// Gives the same network with whole weights, which are all that SimGrid takes. Each link gets a unit u of its own: its
/// capacity becomes capacity / u, and a weight becomes ceil(weight / u). A weight that no small unit divides is rounded
/// up, so no capacity is ever exceeded.
FlowNetwork with_whole_weights(FlowNetwork network);

}  // namespace gputwin::sim
