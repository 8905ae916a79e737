#pragma once

#include <map>
#include <string>
#include <vector>

#include "calibrate/import/findings.hpp"

namespace gputwin::calibrate {

/// These nodes differ only in their names.
struct LikeNodes {
  /// Its hosts are all of theirs, or none.
  NodeFacts facts;
  int count = 0;
  /// These are the measurements that can have been taken on them.
  std::vector<const Measurement*> measurements;
};

/// The groups are in the order of the leaf switches, which the simulator fills in cluster order. Unless slurm.conf
/// lists the nodes, they hold the largest run that was measured. They point into `measurements`, and each run
/// there that lacks its number of nodes gets the one that the groups give it.
std::vector<LikeNodes> group_nodes(std::vector<NodeFacts> nodes, const std::map<std::string, int>& leaf_of,
                                   std::vector<Measurement>& measurements, const ImportHints& hints);

}  // namespace gputwin::calibrate
