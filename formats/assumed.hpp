#pragma once

#include <string>
#include <vector>

#include "formats/scenario.hpp"

namespace gputwin::inline formats {

/// Lists what the scenario's result rests on and nobody stated. Guesses about parts that it does not use are left out.
std::vector<std::string> assumptions_of(const Scenario& scenario);

/// Lists the guesses that matter to a workload which may use every part of the cluster, as a search for a plan does.
std::vector<std::string> assumptions_of(const Cluster& cluster);

}  // namespace gputwin::inline formats
