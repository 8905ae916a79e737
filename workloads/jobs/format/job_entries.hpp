#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/field.hpp"
#include "workloads/jobs/job.hpp"

namespace gputwin::inline workloads {

/// The jobs that a reader's guess is about share it. A rule that sets the guess's key removes it from a job.
using JobGuess = std::shared_ptr<const Assumption>;
JobGuess job_guess(std::string text, std::string_view key = "");

/// A job as its source gives it, before rules, copies and the checks that need the cluster.
struct JobEntry {
  Job job;
  bool has_duration = false;
  int replicas = 1;
  std::optional<Field> training;
  /// The job comes from the log of a real cluster.
  bool recorded = false;
  /// The log names the job's hosts thus, in Slurm's notation.
  std::string node_list;
  std::vector<JobGuess> guesses;
};

/// What a list, a trace or the generator yields.
struct JobEntries {
  std::vector<JobEntry> entries;
  std::vector<SkippedRows> skipped;
  /// Slurm's accounting has no GPUs in it, whether or not its jobs used any.
  bool omits_gpus = false;

  /// Adds a job that ran for a known time on a real cluster.
  JobEntry& add_recorded(std::string_view id, Seconds submit, Seconds duration);
  void skip(std::string_view reason, std::string_view place);
  /// Counts time from the first submission, as a source with calendar dates needs.
  void start_at_zero();
  /// Names each job that has no id by its position, and then sorts the jobs by their submit times.
  void name_and_sort();
  /// Counts every copy.
  [[nodiscard]] std::int64_t job_count() const;
  /// Gives a sentence for each guess that still holds, with the number of jobs that it is about.
  [[nodiscard]] Assumptions assumptions() const;
};

}  // namespace gputwin::inline workloads
