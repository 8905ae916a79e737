// Microsoft's Philly trace, as a table with a row for each job. Its virtual clusters are replayed as accounts.

#include "base/limits.hpp"
#include "traces/readers.hpp"

namespace gputwin::traces {

JobEntries read_philly(const TraceFile& file) {
  const Table table(file.text, file.path.string(), {"timestamp", "duration", "num_gpus"});
  JobEntries jobs;
  jobs.entries.reserve(table.rows());
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const Seconds duration(table.number(row, "duration", 0, limits::job_seconds));
    Job& job = jobs.add_recorded("", table.moment(row, "timestamp"), duration).job;
    job.gpus = table.integer(row, "num_gpus", 0, limits::gpus);
    job.account = table.text(row, "cluster");
  }
  jobs.start_at_zero();
  return jobs;
}

}  // namespace gputwin::traces
