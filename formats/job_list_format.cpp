#include "formats/job_list_format.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_set>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "hardware/catalogue/catalogue.hpp"
#include "hardware/catalogue/gpu_names.hpp"
#include "traces/job_traces.hpp"
#include "workloads/jobs/format/job_model_format.hpp"
#include "workloads/jobs/format/job_records.hpp"
#include "workloads/jobs/format/job_rules.hpp"
#include "workloads/jobs/format/nominal_times.hpp"
#include "workloads/jobs/format/scheduler_format.hpp"

namespace gputwin::inline formats {
namespace {

JobEntries read_entries(const Field& field, std::uint64_t seed) {
  if (field.is_list()) return read_job_objects(field);
  if (!field.is_object()) field.fail(R"(write a list of jobs, or {"trace": FILE})");
  field.allow({"trace", "generate", "list", "format", "columns", "ignore_columns", "throughputs", "limit",
               "arrival_scale", "gpu_jobs_only", "rules", "gpu_aliases", "shards_per_gpu", "mps_per_gpu",
               "nominal_times", "skipped"});
  if (std::ranges::count(std::array{field.has("trace"), field.has("generate"), field.has("list")}, true) != 1) {
    field.fail(R"(give one of "trace", "generate" and "list")");
  }
  JobEntries trace = field.has("list") ? read_job_objects(field["list"]) : traces::read_job_source(field, seed);
  if (const auto skipped = field.find("skipped")) {
    for (const Field& rows : skipped->items()) {
      rows.allow({"reason", "count", "first"});
      trace.skipped.push_back({rows["reason"].text(), rows["count"].large_integer(1, 1LL << 40), rows["first"].text()});
    }
  }
  return trace;
}

void name_and_sort(std::vector<JobEntry>& entries) {
  for (std::size_t index = 0; index < entries.size(); ++index) {
    if (entries[index].job.id.empty()) entries[index].job.id = std::to_string(index);
  }
  // Entries are large, so their positions are sorted, and each then moves once.
  std::vector<std::pair<Seconds, std::size_t>> order;
  order.reserve(entries.size());
  for (const JobEntry& entry : entries) order.emplace_back(entry.job.submit, order.size());
  std::ranges::sort(order, std::less<>());
  for (std::size_t first = 0; first < order.size(); ++first) {
    std::size_t at = first;
    for (; order[at].second != first; at = std::exchange(order[at].second, at)) {
      std::swap(entries[at], entries[order[at].second]);
    }
    order[at].second = at;
  }
}

void select_and_scale(const Field& field, JobEntries& trace) {
  std::vector<JobEntry>& entries = trace.entries;
  bool gpu_jobs_only = false;
  field.read("gpu_jobs_only", gpu_jobs_only);
  std::erase_if(entries, [&](const JobEntry& entry) {
    const bool unwanted = gpu_jobs_only && entry.job.gpus == 0;
    if (unwanted) trace.skip("no GPU, and gpu_jobs_only is set", "job " + entry.job.id);
    return unwanted;
  });
  if (const auto limit = field.find("limit")) {
    entries.resize(std::min<std::size_t>(entries.size(), limit->integer(1, limits::jobs)));
  }
  const auto scale = field.find("arrival_scale");
  const double load = scale ? scale->number(1e-3, 1e6) : 1;
  if (load == 1) return;
  for (JobEntry& entry : entries) {
    entry.job.submit = entry.job.submit / load;
    // The real waits were those of another load.
    entry.job.recorded_wait.reset();
  }
}

/// The trace, or else the scenario.
std::string file_of(const Field& field) {
  const auto trace = field.is_object() ? field.find("trace") : std::nullopt;
  return trace ? trace->path().string() : field.origin();
}

/// Such a trace would pass for a time in which nobody used a GPU.
void require_rule_for_gpus(const Field& field, const std::vector<JobEntry>& entries) {
  if (std::ranges::any_of(entries, [](const JobEntry& entry) { return entry.job.gpus > 0; })) return;
  const auto denies_gpus = [](const Field& rule) {
    const auto gpus = rule["set"].find("gpus");
    return gpus && gpus->number(0, limits::gpus) == 0;
  };
  if (const auto rules = field.find("rules"); rules && std::ranges::any_of(rules->items(), denies_gpus)) return;
  throw InputError(fmt::format(
      "{}: no job has a GPU, as Slurm records them only if AccountingStorageTRES has gres/gpu; add that to slurm.conf "
      R"(for later exports, and give these jobs their GPUs by jobs.rules that match them, like [{{"match": {{"partition": "gpu"}}, )"
      R"("set": {{"gpus": 1}}}}])",
      file_of(field)));
}

void select_and_apply_rules(const Field& field, const Cluster& cluster, JobEntries& trace) {
  if (trace.omits_gpus && !trace.entries.empty() && cluster.gpu_count() > 0) {
    // Only the rules tell gpu_jobs_only which jobs have GPUs.
    apply_rules(field, cluster, trace.entries);
    require_rule_for_gpus(field, trace.entries);
    select_and_scale(field, trace);
  } else {
    select_and_scale(field, trace);
    apply_rules(field, cluster, trace.entries);
  }
}

/// Copies and jobs that are named by their position count too.
void refuse_repeated_ids(const Field& field, const std::vector<Job>& jobs) {
  std::unordered_set<std::string_view> ids(jobs.size());
  for (const Job& job : jobs) {
    if (ids.insert(job.id).second) continue;
    throw InputError(fmt::format(R"({}: two jobs have the id "{}"; give each its own (without one, a job is named by )"
                                 "its position from 0)",
                                 file_of(field), printable(job.id)));
  }
}

/// The checks that need all of a job's keys, or the cluster.
class JobChecker {
 public:
  JobChecker(const Field& field, const Cluster& cluster)
      : field_(field), names_(cluster), models_(cluster), classes_(cluster.variability.classes()) {}

  void complete(JobEntry& entry) {
    Job& job = entry.job;
    if (entry.training) {
      read_model(*entry.training, job);
    } else if (!entry.has_duration) {
      if (job.phases.empty())
        refuse(
            job,
            R"(nothing says how long it runs; give it a "duration", or a "training" and "steps", here or in jobs.rules)");
      for (const JobPhase& phase : job.phases) job.duration += phase.length;
    }
    if (job.gpus > 0 && job.nodes > std::max(1.0, job.gpus))
      refuse(job, R"(it has more "nodes" than "gpus"; lower "nodes")");
    if (job.max_gpus > 0 && job.max_gpus < job.gpus) refuse(job, R"("max_gpus" is below "gpus"; raise it)");
    check_sizes(job);
    check_speeds(job);
    check_recorded_on(job);
    check_phases(job);
    check_class(job);
  }

 private:
  [[noreturn]] void refuse(const Job& job, std::string_view problem_and_mend) const {
    throw InputError(fmt::format("{}: job \"{}\": {}", file_of(field_), printable(job.id), problem_and_mend));
  }

  void read_model(const Field& training, Job& job) {
    if (job.gpus < 1) refuse(job, R"(a job with a "training" needs whole GPUs; set "gpus" to 1 or more)");
    if (!job.speed.empty()) refuse(job, R"(its speed comes from its "training"; remove "speed")");
    if (!job.phases.empty() || job.gpu_busy != 1 || job.traffic.copied.positive() || job.traffic.calls > 0) {
      refuse(job, R"(its "training" says what it does; remove "phases", "gpu_busy", "copy_bytes" and "gpu_calls")");
    }
    if (job.max_batch > 0 && job.noise_scale == 0) {
      refuse(job, R"("max_batch" needs a "noise_scale", which says what a larger batch is worth; add one)");
    }
    models_.read(training, job);
    if (job.steps == 0) refuse(job, R"(nothing says how long it trains; give it "steps")");
  }

  /// A value that a reader worked out from others, or scaled, may pass the range of its key.
  void check_sizes(const Job& job) const {
    const auto check = [&](std::string_view key, double value, double most) {
      constexpr double least = 1e-12;
      if (value == 0 || (value >= least && value <= most)) return;
      refuse(job,
             fmt::format(R"(its "{}" comes to {:.3g}, far outside any real value; check what gives it)", key, value));
    };
    check("submit", job.submit.value(), limits::job_seconds);
    check("duration", job.duration.value(), limits::job_seconds);
    check("time_limit", job.time_limit.value_or(Seconds()).value(), limits::job_seconds);
    check("recorded_wait", job.recorded_wait.value_or(Seconds()).value(), limits::job_seconds);
    check("memory", job.memory.value(), 1e21);
    if (job.gpus > 0 && job.gpus != std::floor(job.gpus) && (job.gpus > 1 || job.gpus < 0.001))
      refuse(job, R"(its "gpus" is neither whole nor a share of one; check what gives it)");
  }

  void check_phases(const Job& job) const {
    Seconds cycle;
    for (const JobPhase& phase : job.phases) cycle += phase.length;
    if (job.phases.empty() || job.duration / cycle * static_cast<double>(job.phases.size()) < limits::timed_events)
      return;
    refuse(job, R"(it has too many "phases" to replay one by one; give its "gpu_busy" in their place)");
  }

  void check_speeds(const Job& job) {
    const auto lower_name = [](const auto& speed) { return lower_case(speed.first); };
    for (const auto& [name, speed] : job.speed) {
      if (std::ranges::count(job.speed, lower_case(name), lower_name) > 1) {
        refuse(job, fmt::format(R"("speed" names {} twice; keep one)", printable(name)));
      }
      if (speed > 0 && speed < 1 / most_job_speed) refuse(job, "a speed is next to zero; write 0 where it cannot run");
      if (names_.knows(name)) continue;
      refuse(job, fmt::format(R"("speed" names the unknown GPU "{}"; map it in jobs.gpu_aliases, or {})",
                              printable(name), catalogue::suggest_gpu(name)));
    }
  }

  /// Where all GPUs are equally fast, the name changes nothing.
  void check_recorded_on(const Job& job) {
    for (const std::string& name : job.recorded_on) {
      if (job.speed.empty() || names_.knows(name)) continue;
      refuse(job, fmt::format(R"("recorded_on" names the unknown GPU "{}"; map it in jobs.gpu_aliases, or {})",
                              printable(name), catalogue::suggest_gpu(name)));
    }
  }

  void check_class(const Job& job) const {
    if (job.job_class.empty() || classes_.empty()) return;
    if (std::ranges::find(classes_, lower_case(job.job_class)) != classes_.end()) return;
    refuse(job, fmt::format(R"(the cluster's variability has no class "{}"; use one of: {})", printable(job.job_class),
                            printable(fmt::format("{}", fmt::join(classes_, ", ")), 200)));
  }

  const Field& field_;
  GpuNames names_;
  JobModelReader models_;
  std::vector<std::string> classes_;
};

[[noreturn]] void refuse_empty(const Field& field, const JobEntries& trace) {
  std::string skipped;
  for (const SkippedRows& rows : trace.skipped) skipped += fmt::format(" ({} skipped: {})", rows.count, rows.reason);
  field.fail(fmt::format("there is no job to replay{}; give at least one that ran", skipped));
}

}  // namespace

JobList read_job_list(const Field& scenario, const Cluster& cluster, std::uint64_t seed) {
  if (cluster.gpu_types.size() > limits::scheduled_gpu_types) {
    scenario.fail_at("cluster",
                     fmt::format("jobs run on at most {} types of GPU; merge some", limits::scheduled_gpu_types));
  }
  JobList list{.scheduler = read_scheduler(scenario.object_at("scheduler"), cluster)};
  const Field field = scenario["jobs"];
  JobEntries trace = read_entries(field, seed);
  name_and_sort(trace.entries);
  if (field.is_object()) select_and_apply_rules(field, cluster, trace);
  if (trace.entries.empty()) refuse_empty(field, trace);
  settle_records(trace.entries, cluster, list.scheduler);
  bool nominal = false;
  if (field.is_object()) field.read("nominal_times", nominal);
  if (!nominal) make_times_nominal(trace.entries, cluster, list.scheduler);
  list.assumed = assumptions_of(trace.entries);
  const auto count = std::transform_reduce(trace.entries.begin(), trace.entries.end(), std::int64_t{0}, std::plus(),
                                           [](const JobEntry& entry) { return std::int64_t{entry.replicas}; });
  if (count > limits::jobs) field.fail(fmt::format(R"(a replay has at most {} jobs; set a "limit")", limits::jobs));
  list.jobs.reserve(count);
  JobChecker checker(field, cluster);
  for (JobEntry& entry : trace.entries) {
    checker.complete(entry);
    if (entry.replicas == 1) list.jobs.push_back(std::move(entry.job));
    for (int copy = 0; entry.replicas > 1 && copy < entry.replicas; ++copy) {
      list.jobs.emplace_back(entry.job).id += fmt::format("-{}", copy);
    }
  }
  refuse_repeated_ids(field, list.jobs);
  list.skipped = std::move(trace.skipped);
  return list;
}

Json write_jobs(const JobList& list, const Cluster& cluster) {
  Json jobs = Json::array();
  for (const Job& job : list.jobs) jobs.push(write_job(job, cluster));
  if (list.skipped.empty()) return jobs;
  Json json = Json::object({{"skipped", write_skipped(list.skipped)}});
  json.set("list", std::move(jobs));
  return json;
}

Schema jobs_schema() { return schemas::literal(Json::object()); }

}  // namespace gputwin::inline formats
