#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "formats/scenario.hpp"
#include "real/device/device.hpp"
#include "real/options.hpp"

namespace gputwin::real {

/// Runs a training or collective scenario: as one of the ranks if a launcher started this process, and else by starting
/// them all on this machine. Returns the exit status; whatever has not been reported to `log` is thrown.
int run_on_ranks(const Scenario& scenario, const Options& options, std::ostream& out, std::ostream& log);

/// Says whether this is the process that the user started, or the first of those that their launcher did.
bool leads_the_run();

/// This is the whole of a rank program. It returns the exit status.
int rank_main(const std::vector<std::string>& arguments, const Backend& backend);

}  // namespace gputwin::real
