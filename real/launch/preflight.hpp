#pragma once

#include <string>
#include <vector>

#include "formats/scenario.hpp"
#include "real/options.hpp"
#include "real/session/rank_placement.hpp"

namespace gputwin::real {

// These checks come before any rank starts or any memory is allocated.

/// Checks that the back end can run the scenario's devices and workload, and that the plan fits in their memory.
void check_scenario(const Scenario& scenario, const Options& options);
/// Also checks that this machine alone has the devices, and returns each rank's placement.
std::vector<RankPlacement> check_this_machine(const Scenario& scenario, const Options& options);
/// `hosts` names each rank's host.
std::vector<RankPlacement> placements_for(const Scenario& scenario, const Options& options,
                                          const std::vector<std::string>& hosts);

/// Says why the program does not fit in its GPUs' memory by the simulator's account, or gives "" if it fits.
std::string memory_shortage(const Training& training, const Cluster& cluster);

}  // namespace gputwin::real
