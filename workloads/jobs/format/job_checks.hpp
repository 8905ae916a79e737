#pragma once

#include <string_view>
#include <vector>

#include "workloads/jobs/format/job_entries.hpp"

namespace gputwin::inline workloads {

/// Reads the entries' trainings, makes their copies, and runs the checks that need all of a job's keys or the cluster.
/// An error names `file`.
std::vector<Job> checked_jobs(JobEntries source, const Cluster& cluster, std::string_view file);

}  // namespace gputwin::inline workloads
