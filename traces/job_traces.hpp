#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "base/io/keys.hpp"
#include "workloads/jobs/format/job_entries.hpp"

namespace gputwin::traces {

/// Lists the keys of the `jobs` object that say how to read a trace. A reader looks only at those of its own format.
std::vector<KeyFacts> trace_keys();

/// `options` is the `jobs` object. Unless that names a format, the content decides.
JobEntries read_job_trace(const std::filesystem::path& path, const Field& options);

/// Draws Poisson arrivals from a mix of kinds of job, each with its sizes and lengths.
JobEntries generate_jobs(const Field& field, std::uint64_t seed);
Schema generator_schema();

// `read_job_trace` chooses among these readers.

struct TraceFile {
  std::filesystem::path path;
  std::string text;
  /// This is the `jobs` object, which holds the keys that belong to one format.
  Field options;
};

JobEntries read_csv_jobs(const TraceFile& file);
JobEntries read_sacct_table(const TraceFile& file);
/// `jobs` is the list of that name in the output of `sacct --json` or slurmrestd.
JobEntries read_sacct_json(const Field& jobs, const Field& options);
JobEntries read_swf(const TraceFile& file);
JobEntries read_philly(const TraceFile& file);
JobEntries read_alibaba(const TraceFile& file);
JobEntries read_gavel(const TraceFile& file);

}  // namespace gputwin::traces
