#pragma once

#include <filesystem>
#include <string>

#include "base/io/table.hpp"
#include "workloads/jobs/format/job_entries.hpp"

namespace gputwin::traces {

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
