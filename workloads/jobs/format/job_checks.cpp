#include "workloads/jobs/format/job_checks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "hardware/catalogue/catalogue.hpp"
#include "hardware/catalogue/gpu_names.hpp"
#include "workloads/jobs/format/job_format.hpp"
#include "workloads/jobs/format/job_model_format.hpp"

namespace gputwin::inline workloads {
namespace {

class JobChecker {
 public:
  JobChecker(std::string_view file, const Cluster& cluster)
      : file_(file), names_(cluster), models_(cluster), classes_(cluster.variability.classes()) {}

  void complete(JobEntry& entry) {
    Job& job = entry.job;
    if (entry.training) {
      read_model(*entry.training, job);
    } else if (!entry.has_duration) {
      if (job.phases.empty())
        refuse(
            job,
            R"(nothing says how long it runs; give it a "duration", or a "training" and "steps", here or in jobs.rules)");
      job.duration = job.phase_cycle();
    }
    if (job.gpus > 0 && job.nodes > std::max(1.0, job.gpus))
      refuse(job, R"(it has more "nodes" than "gpus"; lower "nodes")");
    if (job.max_gpus > 0 && job.max_gpus < job.gpus) refuse(job, R"("max_gpus" is below "gpus"; raise it)");
    check_sizes(job);
    check_speeds(job);
    check_phases(job);
    check_class(job);
  }

 private:
  [[noreturn]] void refuse(const Job& job, std::string_view problem_and_fix) const {
    throw InputError(fmt::format("{}: job \"{}\": {}", file_, printable(job.id), problem_and_fix));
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
    if (!is_gpu_request(job.gpus))
      refuse(job, R"(its "gpus" is neither whole nor a share of one; check what gives it)");
  }

  void check_phases(const Job& job) const {
    if (job.phases.empty()) return;
    if (job.duration / job.phase_cycle() * static_cast<double>(job.phases.size()) < limits::timed_events) return;
    refuse(job, R"(it has too many "phases" to replay one by one; give its "gpu_busy" in their place)");
  }

  void check_speeds(const Job& job) {
    const auto lower_name = [](const auto& speed) { return lower_case(speed.first); };
    for (const auto& [name, speed] : job.speed) {
      if (std::ranges::count(job.speed, lower_case(name), lower_name) > 1) {
        refuse(job, fmt::format(R"("speed" names {} twice; keep one)", printable(name)));
      }
      if (speed > 0 && speed < 1 / most_job_speed) refuse(job, "a speed is next to zero; write 0 where it cannot run");
      check_gpu_name(job, "speed", name);
    }
    // Where all GPUs are equally fast, the recorded one changes nothing.
    if (job.speed.empty()) return;
    for (const std::string& name : job.recorded_on) check_gpu_name(job, "recorded_on", name);
  }

  void check_gpu_name(const Job& job, std::string_view key, const std::string& name) {
    if (names_.knows(name)) return;
    refuse(job, fmt::format(R"("{}" names the unknown GPU "{}"; map it in jobs.gpu_aliases, or {})", key,
                            printable(name), catalogue::suggest_gpu(name)));
  }

  void check_class(const Job& job) const {
    if (job.job_class.empty() || classes_.empty()) return;
    if (std::ranges::find(classes_, lower_case(job.job_class)) != classes_.end()) return;
    refuse(job, fmt::format(R"(the cluster's variability has no class "{}"; use one of: {})", printable(job.job_class),
                            printable(fmt::format("{}", fmt::join(classes_, ", ")), 200)));
  }

  std::string_view file_;
  GpuNames names_;
  JobModelReader models_;
  std::vector<std::string> classes_;
};

/// Copies and jobs that are named by their position count too.
void refuse_repeated_ids(const std::vector<Job>& jobs, std::string_view file) {
  std::unordered_set<std::string_view> ids(jobs.size());
  for (const Job& job : jobs) {
    const bool is_new = ids.insert(job.id).second;
    if (is_new) continue;
    throw InputError(fmt::format(R"({}: two jobs have the id "{}"; give each its own (without one, a job is named by )"
                                 "its position from 0)",
                                 file, printable(job.id)));
  }
}

}  // namespace

std::vector<Job> checked_jobs(JobEntries source, const Cluster& cluster, std::string_view file) {
  std::vector<Job> jobs;
  jobs.reserve(source.job_count());
  JobChecker checker(file, cluster);
  for (JobEntry& entry : source.entries) {
    checker.complete(entry);
    if (entry.replicas == 1) {
      jobs.push_back(std::move(entry.job));
      continue;
    }
    for (int copy = 0; copy < entry.replicas; ++copy) {
      jobs.push_back(entry.job);
      jobs.back().id += fmt::format("-{}", copy);
    }
  }
  refuse_repeated_ids(jobs, file);
  return jobs;
}

}  // namespace gputwin::inline workloads
