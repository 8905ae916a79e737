#pragma once

#include <cstdint>
#include <functional>

#include "base/io/schema.hpp"
#include "workloads/jobs/format/job_format.hpp"

namespace gputwin::inline workloads {

/// What reading jobs needs from the layers above core.
struct JobReaders {
  /// Of a `jobs` object with a `trace` or a `generate`.
  std::function<Trace(const Field& jobs, std::uint64_t seed)> read_source;
  /// Checks the names of the policy and the placement, and fills in the policy's defaults.
  std::function<void(const Field& field, Scheduler& scheduler)> complete_scheduler;
};

/// Reads the `jobs` and the `scheduler` of a scenario.
JobList read_job_list(const Field& scenario, const Cluster& cluster, std::uint64_t seed, const JobReaders& readers);
/// Every job spelt out, so that neither the trace nor the rules are needed again.
Json write_jobs(const JobList& list, const Cluster& cluster);
Json write_skipped(const std::vector<SkippedRows>& skipped);
Schema jobs_schema();

}  // namespace gputwin::inline workloads
