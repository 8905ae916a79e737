#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/io/field.hpp"
#include "base/pinned.hpp"
#include "workloads/jobs/job.hpp"

namespace gputwin::inline workloads {

/// What a reader guessed, shared by the jobs that it is about. Its key is the key of a job by which a rule settles it.
using JobGuess = std::shared_ptr<const Assumption>;
JobGuess job_guess(std::string_view key, std::string text);

/// A job as its source gives it, before rules, copies and the checks that need the cluster.
struct JobEntry {
  Job job;
  bool has_duration = false;
  int replicas = 1;
  std::optional<Field> training;
  /// Whether it comes from the log of a real cluster, and if the log says so, on which hosts it ran.
  bool recorded = false;
  std::string node_list;
  std::vector<JobGuess> guesses;
};

/// What a source of jobs yields.
struct JobEntries {
  std::vector<JobEntry> entries;
  std::vector<SkippedRows> skipped;
  /// Slurm's accounting has no GPUs in it, whether or not its jobs used any.
  bool omits_gpus = false;

  /// Adds a job that ran for a known time on a real cluster.
  JobEntry& add_recorded(std::string_view id, Seconds submit, Seconds duration);
  void skip(std::string_view reason, std::string_view place);
  /// For sources that tell the time by the calendar: counts it from the first submission.
  void start_at_zero();
};

/// The values of one job by key, from a JSON object or a row of a table. Each getter checks, and throws InputError.
class JobValues : Pinned {
 public:
  virtual ~JobValues() = default;

  [[nodiscard]] virtual bool has(std::string_view key) const = 0;
  [[nodiscard]] virtual std::string text(std::string_view key) const = 0;
  [[nodiscard]] virtual double number(std::string_view key, double least, double most) const = 0;
  [[nodiscard]] virtual Seconds time(std::string_view key) const = 0;
  [[nodiscard]] virtual Bytes size(std::string_view key) const = 0;
  [[nodiscard]] virtual bool truth(std::string_view key) const = 0;
  [[noreturn]] virtual void fail(std::string_view key, std::string_view problem_and_mend) const = 0;
};

std::span<const std::string_view> job_keys();
inline constexpr double most_job_speed = 1e6;

/// The keys that hold one value. Those that are absent stay as they are.
void read_plain_job_keys(const JobValues& values, JobEntry& entry);
/// Every key of a JSON object, likewise.
void read_job(const Field& field, JobEntry& entry);
JobEntries read_job_objects(const Field& list);

/// Only the keys that differ from their defaults.
Json write_job(const Job& job, const Cluster& cluster);
Json write_skipped(const std::vector<SkippedRows>& skipped);

}  // namespace gputwin::inline workloads
