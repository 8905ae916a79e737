#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/assumption.hpp"
#include "hardware/cluster.hpp"
#include "workloads/jobs/scheduler.hpp"
#include "workloads/training/checkpoint.hpp"

namespace gputwin::inline workloads {

/// A job's position in `JobList::jobs`, which is in order of submission.
using JobId = int;

struct JobModel;

/// A stretch of a job's work, at speed 1.
struct JobPhase {
  bool on_gpu = true;
  Seconds length;
};

/// What passes between a job's host and each of its GPUs, over its whole duration.
struct HostTraffic {
  Bytes copied;
  /// Calls that the host waits for.
  double calls = 0;
  bool pageable = false;
};

struct Job {
  std::string id;
  Seconds submit;
  /// Below 1, a share of one GPU.
  double gpus = 1;
  /// At speed 1. A job has either this, or `model` and `steps`.
  Seconds duration;
  std::shared_ptr<const JobModel> model;
  /// Beside a duration, the mini-batches that it consists of.
  std::int64_t steps = 0;
  /// They repeat until the work is done. Empty means that it needs its GPUs throughout.
  std::vector<JobPhase> phases;
  /// The part of its time on GPUs in which their kernels run. The host's work takes the rest.
  double gpu_busy = 1;
  HostTraffic traffic;
  /// By GPU name or MIG profile, or "cpu". Empty means 1 on every whole GPU.
  std::vector<std::pair<std::string, double>> speed;
  std::optional<Seconds> time_limit;
  std::optional<Checkpoint> checkpoint;
  /// What it waited on the real cluster.
  std::optional<Seconds> recorded_wait;
  std::string job_class;

  /// For the whole job.
  double cpus = 0;
  Bytes memory;
  /// Zero or empty where the job does not care.
  int nodes = 0;
  std::vector<std::string> gpu_types;
  /// As Kubernetes names them.
  std::vector<std::string> resources;
  Bytes gpu_memory;

  /// An elastic job's ceilings, and the batch at which a sample is worth half of what it is in a tiny one.
  int max_gpus = 0;
  int max_batch = 0;
  double noise_scale = 0;

  std::string user;
  std::string account;
  /// Several are joined by commas.
  std::string partition;
  double priority = 0;
  /// Of its share under max-min fairness.
  double weight = 1;
  bool interactive = false;
  std::string command;

  /// The GPU names or MIG profiles on which its duration was recorded. Empty means that the duration is at speed 1.
  std::vector<std::string> recorded_on;
  /// How many nodes it ran on; 0 where that is not known.
  int recorded_nodes = 0;
  /// The speed at which it ran when its duration was recorded. Every speed that it lists is divided by this.
  double recorded_speed = 1;

  /// Its time at speed 1. For a job with a model, speed 1 is a step a second.
  [[nodiscard]] Seconds work() const { return model ? Seconds(static_cast<double>(steps)) : duration; }
  /// Its speed without any GPU; 0 if it cannot run so.
  [[nodiscard]] double cpu_speed() const;
  /// The part of its duration that is no CPU phase.
  [[nodiscard]] Seconds time_on_gpus() const;
  /// Whether it needs its GPUs with so much work left, and the work that will be left when that changes.
  [[nodiscard]] std::pair<bool, Seconds> phase_at(Seconds remaining) const;
};

/// Rows of a trace that are no job to replay.
struct SkippedRows {
  std::string reason;
  std::int64_t count = 0;
  /// Where the first one is, such as "line 12".
  std::string first;
};

struct JobList {
  std::vector<Job> jobs;
  std::vector<SkippedRows> skipped;
  Scheduler scheduler;
  /// What the readers of its trace had to guess.
  Assumptions assumed;
};

}  // namespace gputwin::inline workloads
