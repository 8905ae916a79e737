#pragma once

#include <vector>

#include "workloads/jobs/format/job_entries.hpp"

namespace gputwin::inline workloads {

/// Makes the record of a job that really ran mean the same on this cluster: its time belongs to the devices that it
/// ran on, and what it held there does not keep it from running.
void settle_records(std::vector<JobEntry>& entries, const Cluster& cluster, const Scheduler& scheduler);

}  // namespace gputwin::inline workloads
