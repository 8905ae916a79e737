#pragma once

#include <string>

#include "base/io/text_table.hpp"
#include "workloads/jobs/jobs_result.hpp"

namespace gputwin::cli {

/// Adds the jobs, the scheduler and what the trace left out, for a table of two columns.
void describe_jobs(const JobList& list, const Cluster& cluster, TextTable& table);
/// The result of a replay as people read it.
std::string summarize(const JobsResult& result);

}  // namespace gputwin::cli
