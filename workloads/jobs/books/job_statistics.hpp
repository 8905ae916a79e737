#pragma once

#include "workloads/jobs/jobs_result.hpp"

namespace gputwin::inline workloads {

/// Works out from `result.outcomes` the counts, waits, slowdowns and fairness, in all and by user and partition.
void add_job_statistics(JobsResult& result, const std::vector<Job>& jobs);

}  // namespace gputwin::inline workloads
