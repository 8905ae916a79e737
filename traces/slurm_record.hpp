#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/format/job_format.hpp"

namespace gputwin {

/// A job in Slurm's accounting, whichever way it was printed.
struct SlurmRecord {
  /// With its names, time limit and resources.
  Job job{.gpus = 0};
  std::string state;
  Seconds submit;
  std::optional<Seconds> eligible;
  std::optional<Seconds> start;
  std::optional<Seconds> elapsed;
  bool ended = true;

  /// Takes one trackable resource, such as `cpu` or `gres/gpu:a100`. Memory counts MiB.
  void add_resource(std::string_view name, double count);

  /// Slurm may list GPUs twice, in all and by type.
  double typed_gpus = 0;
};

/// Collects the records of one file.
class SlurmTrace {
 public:
  explicit SlurmTrace(std::string origin) : origin_(std::move(origin)) {}

  /// Adds the job, or counts why not.
  void add(SlurmRecord record, const std::string& place);
  void skip(std::string_view reason, std::string_view place) { trace_.skip(reason, place); }
  Trace finish();

 private:
  /// A job that was requeued has a record for each run, and Slurm also reuses ids. Later runs get "#2" and so on.
  void name_run(Job& job, Seconds start, const std::string& place);

  std::string origin_;
  Trace trace_;
  /// By id, and then by when it started, where each run is in the file.
  std::unordered_map<std::string, std::map<double, std::string>> runs_;
};

}  // namespace gputwin
