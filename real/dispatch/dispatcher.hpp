#pragma once

#include <ostream>

#include "formats/scenario.hpp"
#include "real/options.hpp"

namespace gputwin::real {

/// Runs the jobs as processes on this machine's devices, under the policy code that the simulator runs. Returns the
/// exit status; whatever has not been reported to `log` is thrown.
int dispatch_jobs(const Scenario& scenario, const JobList& list, const Options& options, std::ostream& out,
                  std::ostream& log);

}  // namespace gputwin::real
