#pragma once

#include <string>
#include <vector>

#include "hardware/cluster.hpp"

namespace gputwin::real {

/// Says which of the scenario's GPUs a rank plays, and on which device.
struct RankPlacement {
  GpuId gpu = 0;
  std::string host;
  /// This is the device's number on its host.
  int ordinal = 0;
  /// The host has this many ranks, this one included.
  int neighbours = 1;
};

/// `hosts` and the result have an entry for each rank. A node that has a name in `hosts` gets the ranks of that host.
/// The others take the remaining ranks in order, host by host; a host may play several of them.
std::vector<RankPlacement> place_ranks(const Cluster& cluster, std::vector<GpuId> gpus,
                                       const std::vector<std::string>& hosts);

/// Gives a name such as "rank 3 (slow-0:1 on g004)".
std::string rank_name(int rank, const RankPlacement& placement, const Cluster& cluster);

}  // namespace gputwin::real
