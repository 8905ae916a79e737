#pragma once

#include <vector>

#include "calibrate/import/findings.hpp"

namespace gputwin::calibrate {

struct SiteInventory {
  /// Each node has one entry, with all that the files say of it.
  std::vector<NodeFacts> nodes;
  /// Their keys are those of a cluster.
  Assumptions assumed;
};

/// A file that names no host describes the nodes that are there, wherever it can. Only where no file shows such a
/// node, and slurm.conf lists none, does it stand for a node of its own.
SiteInventory take_inventory(const std::vector<Findings>& files);

}  // namespace gputwin::calibrate
