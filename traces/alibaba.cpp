// The pod lists of Alibaba's 2023 GPU trace. A pod runs on one node.

#include "core/limits.hpp"
#include "traces/readers.hpp"

namespace gputwin {

Trace read_alibaba(const TraceFile& file) {
  constexpr auto others =
      std::to_array<std::string_view>({"gpu_spec", "creation_time", "scheduled_time", "deletion_time"});
  const Table table(file.text, file.path.string(), {"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"},
                    {.expected = others});
  table.refuse_repeats("name");
  Trace trace;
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
      const bool ran = !table.text(row, "scheduled_time").empty() && !table.text(row, "deletion_time").empty();
      if (!ran || time("scheduled_time") < job.submit || time("deletion_time") < time("scheduled_time")) {
        trace.skip(ran ? "the pod's times are out of order" : "the pod was never scheduled, or never ended",
                   table.place(row));
        continue;
      }
      job.duration = time("deletion_time") - time("scheduled_time");
      job.recorded_wait = time("scheduled_time") - job.submit;
      entry.has_duration = true;
    }
    trace.entries.push_back(std::move(entry));
  }
  return trace;
}

}  // namespace gputwin
