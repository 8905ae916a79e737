#pragma once

#include <cstdint>

#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "workloads/jobs/job.hpp"

namespace gputwin::inline formats {

/// Reads the `jobs` and the `scheduler` of a scenario.
JobList read_job_list(const Field& scenario, const Cluster& cluster, std::uint64_t seed);
/// Spells every job out, so that neither the trace nor the rules are needed again.
Json write_jobs(const JobList& list, const Cluster& cluster);
Schema jobs_schema();

}  // namespace gputwin::inline formats
