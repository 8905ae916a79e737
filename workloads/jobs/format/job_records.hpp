#pragma once

#include <vector>

#include "workloads/jobs/format/job_format.hpp"

namespace gputwin::inline workloads {

/// Makes the record of a job that really ran mean the same on this cluster: its time belongs to the devices that it
/// ran on, and what it held there does not keep it from running.
void settle_records(std::vector<JobEntry>& entries, const Cluster& cluster, const Scheduler& scheduler);

/// A sentence for each guess that still holds, with the number of jobs that it is about.
Assumptions assumptions_of(const std::vector<JobEntry>& entries);

}  // namespace gputwin::inline workloads
