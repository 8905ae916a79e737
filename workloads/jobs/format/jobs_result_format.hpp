#pragma once

#include <string>

#include "base/io/json.hpp"
#include "workloads/jobs/jobs_result.hpp"
#include "workloads/uncertainty.hpp"

namespace gputwin::inline workloads {

/// Adds up the GPU time of all jobs, of which `utilization` is the share.
Seconds gpu_time_of(const JobsResult& result);

inline constexpr std::string_view jobs_csv_first_columns = "id,submit_s,start_s,finish_s,gpus,placement,state,";

void add_figures(Json& json, const JobsResult& result, const Confidence& confidence);
std::string summarize(const JobsResult& result, const Confidence& confidence);
/// Writes a row for each job, which is safe to open in a spreadsheet.
std::string write_jobs_csv(const JobsResult& result, const JobList& list, const Cluster& cluster);

}  // namespace gputwin::inline workloads
