#include "traces/slurm_record.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/limits.hpp"

namespace gputwin {

void SlurmRecord::add_resource(std::string_view name, double count) {
  constexpr std::string_view typed = "gres/gpu:";
  if (count <= 0) return;
  if (name == "cpu") job.cpus = std::min(count, 1e9);
  if (name == "mem") job.memory = mebibytes(count);
  if (name == "node") job.nodes = static_cast<int>(std::min<double>(count, limits::gpus));
  if (name == "gres/gpu") job.gpus = count;
  if (name.starts_with(typed)) {
    typed_gpus += count;
    std::ranges::move(split_names(name.substr(typed.size()), '|'), std::back_inserter(job.gpu_types));
  }
}

void SlurmTrace::add(SlurmRecord record, const std::string& place) {
  const std::string state = lower_case(record.state);
  if (state == "pending" || state == "running" || state == "suspended" || !record.ended) {
    skip("the job had not finished", place);
    return;
  }
  if (!record.start || !record.elapsed || !record.elapsed->positive()) {
    skip("the job never ran", place);
    return;
  }
  const Seconds start = *record.start;
  Job& job = record.job;
  job.duration = *record.elapsed;
  job.gpus = std::min<double>(std::max(job.gpus, record.typed_gpus), limits::gpus);
  if (job.gpus > 0) job.nodes = std::min(job.nodes, static_cast<int>(job.gpus));
  // Time on hold or behind a dependency is no wait for resources.
  job.submit = std::min(start, std::max(record.submit, record.eligible.value_or(record.submit)));
  job.recorded_wait = start - job.submit;
  if (!job.id.empty()) name_run(job, start, place);
  trace_.entries.push_back({.job = std::move(job), .has_duration = true});
}

void SlurmTrace::name_run(Job& job, Seconds start, const std::string& place) {
  auto& runs = runs_[job.id];
  if (const auto [earlier, is_new] = runs.emplace(start.value(), place); !is_new) {
    throw InputError(fmt::format(R"({}: {}: the id "{}" is given twice with one start, first at {}; keep one record)",
                                 origin_, printable(place), printable(job.id), printable(earlier->second)));
  }
  if (runs.size() > 1) job.id += fmt::format("#{}", runs.size());
}

Trace SlurmTrace::finish() {
  trace_.start_at_zero();
  return std::move(trace_);
}

}  // namespace gputwin
