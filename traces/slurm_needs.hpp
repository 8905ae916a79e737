#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/io/values.hpp"
#include "traces/slurm_record.hpp"

namespace gputwin::traces {

/// A site divides a GPU into so many shards, or so much of gres/mps.
inline Value<int> units_per_gpu_value() { return takes::integer(1, 1'000'000); }

/// Says what the jobs of Slurm's records need. A job holds as much as it got, and is bound by what it asked for.
class SlurmNeeds {
 public:
  /// `options` is the `jobs` object.
  SlurmNeeds(const std::vector<SlurmRecord>& records, const Field& options);

  void add_to(JobEntry& entry, const SlurmRecord& record) const;

 private:
  /// The units into which a site divides a GPU, as shards or for MPS.
  struct Division {
    double per_gpu = 1;
    /// There is no guess where the user stated the number.
    JobGuess guess;
  };
  /// What a --constraint says of GPUs. No type means any.
  struct Constraint {
    std::vector<std::string> gpu_types;
    bool guessed = true;
  };

  static Division division_of(const std::vector<SlurmRecord>& records, Tres::Generic Tres::* units,
                              const Field& options, std::string_view key, int usual);
  void read_constraints(const std::vector<SlurmRecord>& records);
  void add_gpus(JobEntry& entry, const SlurmRecord& record) const;
  void add_types(JobEntry& entry, const SlurmRecord& record) const;

  Division shards_;
  Division mps_;
  std::map<std::string, Constraint> constraints_;
  JobGuess type_received_;
  JobGuess constraint_met_;
};

}  // namespace gputwin::traces
