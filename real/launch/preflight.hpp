#pragma once

#include <string>
#include <vector>

#include "formats/scenario.hpp"
#include "real/options.hpp"
#include "real/session/rank_placement.hpp"

namespace gputwin::real {

// What can be refused before any rank starts or any memory is allocated.

/// The back end can run the scenario's devices and workload, and the plan fits in their memory.
void check_scenario(const Scenario& scenario, const Options& options);
/// The same, and this machine alone has the devices. Returns the placements, by rank.
std::vector<RankPlacement> check_this_machine(const Scenario& scenario, const Options& options);
/// `hosts` is by rank.
std::vector<RankPlacement> placements_for(const Scenario& scenario, const Options& options,
                                          const std::vector<std::string>& hosts);

/// Why the program does not fit in its GPUs' memory by the simulator's account; empty if it does.
std::string memory_shortage(const Training& training, const Cluster& cluster);

}  // namespace gputwin::real
