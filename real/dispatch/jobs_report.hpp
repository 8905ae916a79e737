#pragma once

#include "real/dispatch/job_process.hpp"
#include "real/report/report.hpp"
#include "workloads/jobs/jobs_result.hpp"

namespace gputwin::real {

/// `jobs` is by job, and `timings` the table of the trainings' speeds.
Report jobs_report(const Scenario& scenario, const JobsResult& result, Timeline timeline,
                   const std::vector<JobProcess>& jobs, const Json& timings);

}  // namespace gputwin::real
