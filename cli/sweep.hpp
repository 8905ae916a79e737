#pragma once

#include "cli/commands.hpp"

namespace gputwin::cli {

struct SweepArguments {
  /// Its path may be that of a matrix file.
  ScenarioArguments scenario;
  std::string folder;
  std::vector<std::string> axes;
  std::optional<int> seeds;
  std::vector<std::string> metrics;
  std::optional<int> jobs;
  std::optional<std::string> timeout;
  bool real = false;
  std::optional<std::string> backend;
  std::vector<std::string> real_options;
  bool slurm = false;
  std::vector<std::string> slurm_options;
};

/// Returns false if a variant failed.
bool sweep_command(const SweepArguments& arguments, std::ostream& out, std::ostream& log);
/// Runs one task of a sweep's Slurm array. Returns false if a variant failed.
bool sweep_task_command(int task, int tasks);

}  // namespace gputwin::cli
