#pragma once

#include "real/dispatch/job_process.hpp"
#include "real/report/report.hpp"
#include "workloads/jobs/jobs_result.hpp"

namespace gputwin::real {

/// `jobs` has the process of each job, and `timings` is the table of the trainings' speeds.
Report jobs_report(const Scenario& scenario, JobsResult result, Timeline timeline, const std::vector<JobProcess>& jobs,
                   const Json& timings);

}  // namespace gputwin::real
