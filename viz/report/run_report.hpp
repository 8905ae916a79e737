#pragma once

#include <vector>

#include "base/io/files.hpp"
#include "base/io/json.hpp"
#include "viz/report/page.hpp"
#include "workloads/jobs/jobs_result.hpp"
#include "workloads/timeline/timeline.hpp"

namespace gputwin::viz {

/// These lists have a time for each job that ran to its end.
struct JobTimes {
  std::vector<Seconds> completions;
  std::vector<Seconds> waits;
};

JobTimes times_of(const JobsResult& result, const JobList& list);

/// Gives timeline.json, report.html and result.json. The report starts with `opening`, if there is one.
std::vector<OutputFile> run_files(const Json& result, const Timeline& timeline, const JobTimes& jobs = {},
                                  std::optional<Page> opening = std::nullopt);

}  // namespace gputwin::viz
