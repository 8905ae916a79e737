// The Standard Workload Format of the Parallel Workloads Archive. Each processor is replayed as one GPU.

#include <algorithm>

#include "base/io/csv_rows.hpp"
#include "base/limits.hpp"
#include "traces/readers.hpp"

namespace gputwin::traces {

JobEntries read_swf(const TraceFile& file) {
  constexpr int cancelled = 5;
  std::string text = file.text;
  std::ranges::replace(text, '\t', ' ');
  const Table table(text, file.path.string(), {},
                    {.header = {"job", "submit", "wait", "run", "processors", "cpu_time", "memory", "processors_asked",
                                "time_asked", "memory_asked", "status", "user", "group", "program", "queue",
                                "partition", "predecessor", "think_time"},
                     .separator = ' ',
                     .comment = ';',
                     // A site may add columns of its own.
                     .mend_surplus = [](auto columns, CsvRows& row) { row.cells().resize(columns.size()); }});
  const JobGuess as_gpus = job_guess(R"(each processor of the SWF file is a GPU; set "gpus" in jobs.rules)", "gpus");
  JobEntries jobs;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    // The format writes -1 for what is not known.
    const auto time = [&](std::string_view column) {
      return Seconds(table.number(row, column, -1, limits::job_seconds));
    };
    const auto name = [&](std::string_view column) {
      return table.text(row, column) == "-1" ? std::string() : std::string(table.text(row, column));
    };
    int processors = table.integer(row, "processors", -1, limits::gpus);
    if (processors <= 0) processors = table.integer(row, "processors_asked", -1, limits::gpus);
    const int status = table.integer(row, "status", -1, 100);
    if (status >= 2 && status <= 4) {
      jobs.skip("a part of a job that has a row of its own", table.place(row));
    } else if (time("run") < Seconds() || time("submit") < Seconds() || processors <= 0) {
      jobs.skip("the job's times or processors are not known", table.place(row));
    } else if (status == cancelled && !time("run").positive()) {
      jobs.skip("the job never ran", table.place(row));
    } else {
      JobEntry& entry = jobs.add_recorded(table.text(row, "job"), time("submit"), time("run"));
      entry.guesses.push_back(as_gpus);
      Job& job = entry.job;
      job.gpus = processors;
      job.user = name("user");
      job.account = name("group");
      job.partition = name("partition");
      if (time("time_asked").positive()) job.time_limit = time("time_asked");
      if (time("wait") >= Seconds()) job.recorded_wait = time("wait");
    }
  }
  return jobs;
}

}  // namespace gputwin::traces
