#pragma once

#include <string>
#include <vector>

#include "hardware/cluster.hpp"

namespace gputwin::inline workloads {

/// A workload's result depends on these parts of a cluster.
struct PartsInUse {
  std::vector<GpuId> gpus;
  bool transfers = true;
  bool storage = false;
  bool power = true;
  /// Jobs also run on nodes that have no GPU.
  bool every_group = false;
};

std::vector<GpuId> first_gpus(int count);

/// Lists what was guessed of the cluster. Guesses about parts that are not in use are left out.
std::vector<std::string> assumptions_of(const Cluster& cluster, const PartsInUse& parts);
/// Lists the guesses that matter to a workload which may use every GPU, as a search for a plan does.
std::vector<std::string> assumptions_of(const Cluster& cluster);

/// Adds those that the list does not hold yet.
void add_sentences(const std::vector<std::string>& more, std::vector<std::string>& sentences);
void add_sentences(const Assumptions& more, std::vector<std::string>& sentences);

}  // namespace gputwin::inline workloads
