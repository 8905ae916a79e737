#pragma once

#include <string>

#include "base/io/json.hpp"
#include "workloads/jobs/jobs_result.hpp"

namespace gputwin::inline workloads {

/// Adds up the GPU time of all jobs, of which `utilization` is the share.
Seconds gpu_time_of(const JobsResult& result);

inline constexpr std::string_view jobs_csv_first_columns = "id,submit_s,start_s,finish_s,gpus,placement,state,";

void add_jobs_figures(Json& json, const JobsResult& result);
/// A row for each job, safe to open in a spreadsheet.
std::string write_jobs_csv(const JobsResult& result, const JobList& list, const Cluster& cluster);

}  // namespace gputwin::inline workloads
