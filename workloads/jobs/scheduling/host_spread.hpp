#pragma once

#include "workloads/jobs/scheduling/pool.hpp"

namespace gputwin::inline workloads {

/// Spreads the CPUs and memory of a job on several nodes. `demand` has them by GPU, and `empty` is the idle cluster.
/// They go by node for a job that keeps the nodes of its record, and for any job that would otherwise never fit.
Demand spread_hosts(const Job& job, Demand demand, const Pool& empty);

}  // namespace gputwin::inline workloads
