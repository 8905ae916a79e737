// These readers are for the traces that research groups have published.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/io/csv_rows.hpp"
#include "base/io/plain_text.hpp"
#include "base/io/table.hpp"
#include "base/limits.hpp"
#include "traces/job_traces.hpp"

namespace gputwin::traces {
namespace {

Seconds latest_pod_time(const Table& table) {
  double latest = 0;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    for (const char* column : {"creation_time", "scheduled_time", "deletion_time"}) {
      if (!table.text(row, column).empty())
        latest = std::max(latest, table.number(row, column, 0, limits::job_seconds));
    }
  }
  return Seconds(latest);
}

/// The table gives steps a second by GPU, under a key such as ('ResNet-18 (batch size 16)', 1).
using Throughputs = std::map<std::string, std::vector<std::pair<std::string, double>>>;

Throughputs read_throughputs(const Field& options) {
  if (!options.has("throughputs")) {
    options.fail_at("throughputs", "a Gavel trace counts steps; name its table, such as simulation_throughputs.json");
  }
  Throughputs table;
  for (const auto& [gpu, jobs] : Field::of_file(options["throughputs"].path()).members()) {
    if (gpu.ends_with("_unconsolidated")) continue;
    for (const auto& [job, partners] : jobs.members()) table[job].emplace_back(gpu, partners["null"].number(0, 1e12));
  }
  return table;
}

/// The older form has 7 fields and the newer 10.
std::vector<std::string> gavel_header(std::string_view text) {
  const std::string_view row = text.substr(std::min(text.find('\t'), text.size()));
  if (split_names(row.substr(0, row.find_first_of("\r\n")), '\t').size() < 9) {
    return {"job_type", "command", "step_flag", "needs_data", "steps", "arrival", "gpus"};
  }
  return {"job_type", "command", "folder", "step_flag", "needs_data", "steps", "gpus", "weight", "deadline", "arrival"};
}

}  // namespace

/// Reads the pod lists of Alibaba's 2023 GPU trace. A pod runs on one node.
JobEntries read_alibaba(const TraceFile& file) {
  constexpr auto others =
      std::to_array<std::string_view>({"gpu_spec", "creation_time", "scheduled_time", "deletion_time"});
  const Table table(file.text, file.path.string(), {"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"},
                    {.expected = others});
  table.refuse_repeats("name");
  const Seconds latest = latest_pod_time(table);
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

/// Reads Microsoft's Philly trace, as a table with a row for each job. Its virtual clusters are replayed as accounts.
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

/// Reads Gavel's traces, which count steps, with the table of throughputs that turns steps into time.
JobEntries read_gavel(const TraceFile& file) {
  const Throughputs throughputs = read_throughputs(file.options);
  const Table table(file.text, file.path.string(), {}, {.header = gavel_header(file.text), .separator = '\t'});
  JobEntries jobs;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const int gpus = table.integer(row, "gpus", 1, limits::gpus);
    const auto found =
        throughputs.find(fmt::format("('{}', {})", with_plain_spacing(table.text(row, "job_type")), gpus));
    double fastest = 0;
    if (found != throughputs.end())
      fastest = std::ranges::max(found->second, {}, &std::pair<std::string, double>::second).second;
    if (fastest == 0) {
      jobs.skip("the throughputs have no figure for this job on so many GPUs", table.place(row));
      continue;
    }
    Job& job = jobs.entries.emplace_back(JobEntry{.has_duration = true}).job;
    job.id = std::to_string(row);
    job.submit = Seconds(table.number(row, "arrival", 0, limits::job_seconds));
    job.duration = Seconds(table.number(row, "steps", 0, limits::job_seconds * fastest) / fastest);
    job.gpus = gpus;
    job.speed = found->second;
    for (auto& [gpu, speed] : job.speed) speed /= fastest;
    if (table.has("weight")) job.weight = table.number(row, "weight", 1e-3, 1e3);
  }
  return jobs;
}

/// Reads the Standard Workload Format of the Parallel Workloads Archive. Each processor is replayed as one GPU.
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
