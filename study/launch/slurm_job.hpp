#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hardware/cluster.hpp"
#include "study/launch/recipe.hpp"

namespace gputwin::study {

/// A run asks Slurm for these nodes of one node group. Several components make a heterogeneous job.
struct JobComponent {
  const NodeGroup* group = nullptr;
  int nodes = 0;
  /// The run asks for this many GPUs on each node: all of them, unless it has only one.
  int gpus = 0;
  /// This is empty where the scenario names no hosts. Any nodes of the group then serve.
  std::vector<std::string> hosts;
  /// This is the value of `--gres`.
  std::string gres;
  /// `gres` guesses what Slurm calls the GPUs, as nothing else tells these nodes from the others.
  bool guesses_type = false;
  /// The ranks go by node and then by GPU. An idle GPU has none.
  std::vector<std::optional<int>> ranks;
};

/// The components are in the order of the cluster's groups. `ranks` has the GPU of each rank.
std::vector<JobComponent> job_components(const std::vector<GpuId>& ranks, const Cluster& cluster);
/// Says what the request rests on and the scenario does not state.
std::vector<std::string> assumptions_of(const std::vector<JobComponent>& components, const Cluster& cluster);

/// Gives a script for `sbatch` that starts each rank on its GPU. The script's arguments are the training script and its
/// further options.
std::string sbatch_script(std::string_view job_name, const Training& training, const LaunchRecipe& recipe,
                          const std::vector<JobComponent>& components);

}  // namespace gputwin::study
