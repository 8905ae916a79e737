// Gavel's traces, which count steps, with the table of throughputs that turns steps into time.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/io/plain_text.hpp"
#include "base/limits.hpp"
#include "traces/readers.hpp"

namespace gputwin::traces {
namespace {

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
std::vector<std::string> header_for(std::string_view text) {
  const std::string_view row = text.substr(std::min(text.find('\t'), text.size()));
  if (split_names(row.substr(0, row.find_first_of("\r\n")), '\t').size() < 9) {
    return {"job_type", "command", "step_flag", "needs_data", "steps", "arrival", "gpus"};
  }
  return {"job_type", "command", "folder", "step_flag", "needs_data", "steps", "gpus", "weight", "deadline", "arrival"};
}

}  // namespace

JobEntries read_gavel(const TraceFile& file) {
  const Throughputs throughputs = read_throughputs(file.options);
  const Table table(file.text, file.path.string(), {}, {.header = header_for(file.text), .separator = '\t'});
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

}  // namespace gputwin::traces
