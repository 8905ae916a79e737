#pragma once

#include <cstddef>
#include <vector>

#include "base/io/keys.hpp"
#include "base/io/table.hpp"
#include "workloads/jobs/format/job_entries.hpp"

namespace gputwin::inline workloads {

inline constexpr double most_job_speed = 1e6;

const Keys<Job>& job_keys();
/// Reads a JSON object. What its keys leave out stays as it is.
void read_job(const Field& field, JobEntry& entry);
/// Reads a row whose columns are a job's keys, apart from `training`, `speed`, `checkpoint` and `phases`, whose
/// spelling in a table is the caller's affair.
void read_job(const Table& table, std::size_t row, JobEntry& entry);
JobEntries read_job_objects(const Field& list);
/// Leaves out most keys that have their defaults.
Json write_job(const Job& job, const Cluster& cluster);

Value<std::vector<SkippedRows>> skipped_rows_value();

}  // namespace gputwin::inline workloads
