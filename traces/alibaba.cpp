// The pod lists of Alibaba's 2023 GPU trace. A pod runs on one node.

#include <algorithm>

#include "base/limits.hpp"
#include "traces/readers.hpp"

namespace gputwin::traces {
namespace {

Seconds latest_moment(const Table& table) {
  double latest = 0;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    for (const char* column : {"creation_time", "scheduled_time", "deletion_time"}) {
      if (!table.text(row, column).empty())
        latest = std::max(latest, table.number(row, column, 0, limits::job_seconds));
    }
  }
  return Seconds(latest);
}

}  // namespace

JobEntries read_alibaba(const TraceFile& file) {
  constexpr auto others =
      std::to_array<std::string_view>({"gpu_spec", "creation_time", "scheduled_time", "deletion_time"});
  const Table table(file.text, file.path.string(), {"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"},
                    {.expected = others});
  table.refuse_repeats("name");
  const Seconds latest = latest_moment(table);
  const JobGuess unfinished =
      job_guess(R"(a pod that was never deleted runs until the last moment in the file; set "duration" in jobs.rules)",
                "duration");
  JobEntries jobs;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const auto time = [&](std::string_view column) {
      return Seconds(table.number(row, column, 0, limits::job_seconds));
    };
    JobEntry entry{.job = {.id = std::string(table.text(row, "name")),
                           .cpus = table.number(row, "cpu_milli", 0, 1e12) / 1000,
                           .memory = mebibytes(table.number(row, "memory_mib", 0, 1e12)),
                           .nodes = 1,
                           .gpu_types = split_names(table.text(row, "gpu_spec"), '|')}};
    Job& job = entry.job;
    job.gpus = table.integer(row, "num_gpu", 0, limits::gpus);
    if (job.gpus == 1) job.gpus = table.integer(row, "gpu_milli", 1, 1000) / 1000.0;
    // The resampled lists have no times: a rule gives their pods a duration.
    if (table.has("creation_time")) {
      job.submit = time("creation_time");
      const bool ran = !table.text(row, "scheduled_time").empty();
      const bool ended = !table.text(row, "deletion_time").empty();
      const Seconds end = ended ? time("deletion_time") : latest;
      if (!ran || time("scheduled_time") < job.submit || end < time("scheduled_time")) {
        jobs.skip(ran ? "the pod's times are out of order" : "the pod was never scheduled", table.place(row));
        continue;
      }
      if (!ended) entry.guesses.push_back(unfinished);
      if (job.gpu_types.size() == 1) job.recorded_on = job.gpu_types;
      entry.recorded = true;
      job.duration = end - time("scheduled_time");
      job.recorded_wait = time("scheduled_time") - job.submit;
      entry.has_duration = true;
    }
    jobs.entries.push_back(std::move(entry));
  }
  return jobs;
}

}  // namespace gputwin::traces
