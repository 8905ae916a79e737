// This works out when the jobs of Slurm's records arrive, and how long they run.

#include "traces/slurm_record.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "traces/slurm_needs.hpp"

namespace gputwin::traces {
namespace {

/// `code` is the state as squeue shortens it.
bool is_in(const SlurmRecord& record, std::string_view state, std::string_view code) {
  const std::string own = lower_case(record.state);
  return own.starts_with(state) || own == code;
}

bool is_pending(const SlurmRecord& record) { return is_in(record, "pending", "pd"); }

bool is_unfinished(const SlurmRecord& record) {
  return !record.ended || is_in(record, "running", "r") || is_in(record, "suspended", "s");
}

/// A job that is cancelled in the queue gets a start too, at the moment of its end.
bool has_run(const SlurmRecord& record) {
  if (!record.start || is_pending(record)) return false;
  if (record.elapsed && record.elapsed->positive()) return true;
  if (record.allocated.empty) return false;
  if (is_unfinished(record)) return true;
  return record.elapsed == Seconds() && !is_in(record, "cancelled", "ca") && !is_in(record, "revoked", "rv") &&
         !is_in(record, "deadline", "dl");
}

struct Run {
  const SlurmRecord* record;
  Seconds start;
  Seconds end;
  bool unfinished;
  /// The runs of one id count from 1, in order of their starts.
  int number = 1;
  Seconds end_of_run_before;
};

/// Gives the last moment that the file knows of, which is no later than its export.
Seconds latest_moment(const std::vector<SlurmRecord>& records) {
  Seconds latest;
  for (const SlurmRecord& record : records) {
    latest = std::max(latest, record.submit);
    if (record.start && has_run(record))
      latest = std::max(latest, *record.start + record.elapsed.value_or(Seconds()) + record.suspended);
  }
  return latest;
}

/// Exports that are joined have a job as running in one, and further on in the next. The later record is kept.
void keep_later_record(Run& kept, const Run& other, const std::string& origin, JobEntries& jobs) {
  if (!kept.unfinished && !other.unfinished) {
    throw InputError(fmt::format(R"({}: {}: the id "{}" is given twice with one start, first at {}; keep one record)",
                                 origin, printable(other.record->place), printable(other.record->id),
                                 printable(kept.record->place)));
  }
  jobs.skip("an earlier record of the same run", (kept.unfinished ? kept : other).record->place);
  if (kept.unfinished) kept = other;
}

/// `by_start` has the positions of the runs of one id.
void link_runs(const std::map<double, std::size_t>& by_start, std::vector<Run>& runs) {
  Run* before = nullptr;
  for (const auto& [start, position] : by_start) {
    Run& run = runs[position];
    if (before != nullptr) {
      if (before->unfinished) before->end = run.start;
      run.number = before->number + 1;
      run.end_of_run_before = before->end;
    }
    before = &run;
  }
}

/// A job that was requeued or resized has a record for each run, and Slurm also reuses ids.
std::vector<Run> runs_of(const std::vector<SlurmRecord>& records, const std::string& origin, JobEntries& jobs) {
  const Seconds latest = latest_moment(records);
  std::vector<Run> runs;
  std::unordered_map<std::string_view, std::map<double, std::size_t>> by_id_and_start;
  for (const SlurmRecord& record : records) {
    if (!record.start || !has_run(record)) {
      jobs.skip(is_pending(record) || !record.ended ? "the job had not started" : "the job never ran", record.place);
      continue;
    }
    // A suspended job keeps its GPUs.
    const Seconds held =
        record.elapsed.value_or(Seconds()) + (record.allocated.has_gpus() ? record.suspended : Seconds());
    const bool unfinished = is_unfinished(record);
    const Run run{.record = &record,
                  .start = *record.start,
                  .end = unfinished ? latest : *record.start + held,
                  .unfinished = unfinished};
    const auto [known, is_new] = by_id_and_start[record.id].try_emplace(run.start.value(), runs.size());
    if (is_new || record.id.empty()) {
      runs.push_back(run);
    } else {
      keep_later_record(runs[known->second], run, origin, jobs);
    }
  }
  for (const auto& [id, by_start] : by_id_and_start) {
    if (!id.empty()) link_runs(by_start, runs);
  }
  return runs;
}

/// Time on hold, behind a dependency or in an earlier run is no wait for resources.
Seconds eligibility_of(const Run& run) {
  const SlurmRecord& record = *run.record;
  return std::min(run.start, std::max({record.submit, record.eligible.value_or(record.submit), run.end_of_run_before}));
}

/// A running job may have waited for jobs that the file lacks. A replay would start it early, and so free GPUs that it
/// still held. `ends` are those of all finished runs, in order.
Seconds arrival_of(const Run& run, const std::vector<Seconds>& ends) {
  const Seconds eligible = eligibility_of(run);
  if (!run.unfinished) return eligible;
  const auto next_end = std::ranges::upper_bound(ends, eligible, std::less<>());
  return next_end != ends.end() && *next_end <= run.start ? eligible : run.start;
}

}  // namespace

void Tres::add(std::string_view name, double count) {
  if (count <= 0) return;
  empty = false;
  if (name == "cpu") cpus = std::min(count, 1e9);
  if (name == "mem") memory = mebibytes(count);
  if (name == "node") nodes = static_cast<int>(std::min<double>(count, limits::gpus));
  const std::string_view kind = name.substr(0, name.find(':'));
  for (const auto& [known, member] : {std::pair("gres/gpu", &Tres::gpus), std::pair("gres/shard", &Tres::shards),
                                      std::pair("gres/mps", &Tres::mps)}) {
    if (kind != known) continue;
    if (kind == name) {
      (this->*member).in_all = count;
      continue;
    }
    (this->*member).by_type += count;
    for (std::string& type : split_names(name.substr(kind.size() + 1), '|')) {
      if (std::ranges::count(gpu_types, type) == 0) gpu_types.push_back(std::move(type));
    }
  }
}

JobEntries slurm_jobs(const std::vector<SlurmRecord>& records, const std::string& origin, const Field& options,
                      JobEntries jobs) {
  const std::vector<Run> runs = runs_of(records, origin, jobs);
  std::vector<Seconds> ends;
  for (const Run& run : runs) {
    if (!run.unfinished) ends.push_back(run.end);
  }
  std::ranges::sort(ends, std::less<>());
  const SlurmNeeds needs(records, options);
  const JobGuess unfinished = job_guess(
      "a job that had not ended runs until the last moment in the file; export it again once it has", "duration");
  const JobGuess heterogeneous =
      job_guess("each component of a heterogeneous job starts by itself; list the job as one to start them together");
  jobs.entries.reserve(runs.size());
  for (const Run& run : runs) {
    const SlurmRecord& record = *run.record;
    JobEntry& entry = jobs.add_recorded(run.number > 1 ? fmt::format("{}#{}", record.id, run.number) : record.id,
                                        arrival_of(run, ends), run.end - run.start);
    Job& job = entry.job;
    if (job.submit == eligibility_of(run)) job.recorded_wait = run.start - job.submit;
    if (record.time_limit) job.time_limit = *record.time_limit + record.suspended;
    job.user = record.user;
    job.account = record.account;
    job.partition = record.partition;
    entry.node_list = record.node_list;
    needs.add_to(entry, record);
    if (run.unfinished) entry.guesses.push_back(unfinished);
    if (record.heterogeneous) entry.guesses.push_back(heterogeneous);
  }
  const auto has_gpus = [](const SlurmRecord& record) {
    return record.allocated.has_gpus() || record.requested.has_gpus();
  };
  jobs.omits_gpus = std::ranges::none_of(records, has_gpus);
  jobs.start_at_zero();
  return jobs;
}

}  // namespace gputwin::traces
