#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "formats/output/own_files.hpp"

namespace gputwin::study {

/// Reads the most tasks that one array may have from what `scontrol show config` prints.
int largest_array(const std::string& configuration);

/// Runs the prepared variants of one sweep folder as a Slurm job array. The folder and the program must have the same
/// paths on the nodes.
class SlurmArray {
 public:
  explicit SlurmArray(const std::filesystem::path& sweep_folder);

  /// Lists the files that a submission writes, by their paths from the sweep's folder.
  static std::vector<std::string> file_names();
  /// Tells whether an array was submitted and has not been seen to end.
  [[nodiscard]] bool outstanding() const;
  /// Returns the job's id. `options` go to sbatch as they are.
  [[nodiscard]] std::string submit(const std::vector<std::string>& variant_folders,
                                   const std::filesystem::path& program, const std::vector<std::string>& options,
                                   std::optional<int> at_once) const;
  /// Waits until the queue holds no task of this folder, and calls `on_poll` after each look at the queue.
  void await(const std::function<void()>& on_poll) const;

 private:
  OwnFiles files_;
  std::filesystem::path folder_;
  /// A sweep that was killed finds its tasks again by this name, as it has lost the job's id.
  std::string job_name_;
};

/// Runs every `tasks`th variant from `task` on, in the folder that the array task starts in. Returns false if one
/// failed.
bool run_array_task(int task, int tasks, const std::filesystem::path& program);

}  // namespace gputwin::study
