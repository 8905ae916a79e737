#pragma once

#include <map>

#include "hardware/network/links.hpp"
#include "workloads/jobs/scheduling/policy.hpp"

namespace gputwin::sim {

/// Where the jobs that take turns on a GPU need more memory than it has, the rest crosses PCIe. Finds the mean time
/// that this adds to a switch, for each job that has to wait for it.
std::map<JobId, Seconds> swap_times(const View& view, const Site& site, const Links& links);

}  // namespace gputwin::sim
