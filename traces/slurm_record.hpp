#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/values.hpp"
#include "workloads/jobs/format/job_entries.hpp"

namespace gputwin::traces {

/// A list of Slurm's trackable resources: what a job asked for, or what it got.
struct Tres {
  /// Slurm may list a generic resource twice, in all and by type.
  struct Generic {
    double in_all = 0;
    double by_type = 0;

    [[nodiscard]] double count() const { return std::max(in_all, by_type); }
  };

  /// Adds one resource, such as `cpu` or `gres/gpu:a100`. Memory counts MiB.
  void add(std::string_view name, double count);
  [[nodiscard]] bool has_gpus() const { return gpus.count() > 0 || shards.count() > 0 || mps.count() > 0; }

  bool empty = true;
  double cpus = 0;
  Bytes memory;
  int nodes = 0;
  Generic gpus;
  Generic shards;
  Generic mps;
  std::vector<std::string> gpu_types;
};

/// A job in Slurm's accounting, whichever way it was printed.
struct SlurmRecord {
  std::string id;
  /// The record is at this place in its file, such as "line 12".
  std::string place;
  std::string user;
  std::string account;
  std::string partition;
  std::string state;
  std::string constraints;
  std::string node_list;
  bool heterogeneous = false;

  Seconds submit;
  std::optional<Seconds> eligible;
  std::optional<Seconds> start;
  /// This leaves out the time for which the job was suspended.
  std::optional<Seconds> elapsed;
  Seconds suspended;
  std::optional<Seconds> time_limit;
  bool ended = true;

  Tres requested;
  Tres allocated;
};

/// A site divides a GPU into so many shards, or so much of gres/mps.
inline Value<int> units_per_gpu_value() { return takes::integer(1, 1'000'000); }

/// Turns the records of one file into jobs, and counts those that are none. `options` is the `jobs` object of the
/// scenario, and `jobs` holds the rows that were skipped so far.
JobEntries slurm_jobs(const std::vector<SlurmRecord>& records, const std::string& origin, const Field& options,
                      JobEntries jobs = {});

}  // namespace gputwin::traces
