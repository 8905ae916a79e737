#pragma once

#include <vector>

#include "workloads/jobs/format/job_entries.hpp"

namespace gputwin::inline workloads {

/// A recorded time has in it the `cpu_speed` of the job's nodes and the measured slowdowns of their GPUs. This takes
/// them out where the record shows those nodes, so that a replay does not apply them twice.
void make_times_nominal(std::vector<JobEntry>& entries, const Cluster& cluster, const Scheduler& scheduler);

}  // namespace gputwin::inline workloads
