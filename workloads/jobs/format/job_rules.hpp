#pragma once

#include <vector>

#include "workloads/jobs/format/job_format.hpp"

namespace gputwin::inline workloads {

/// Applies the `rules` and the `gpu_aliases` of a `jobs` object, which add what a trace lacks.
void apply_rules(const Field& jobs, const Cluster& cluster, std::vector<JobEntry>& entries);

}  // namespace gputwin::inline workloads
