#pragma once

#include <string>

#include "hardware/cluster.hpp"

namespace gputwin::cli {

/// For each node group with MIG: its slices as `nvidia-smi -L` lists them, and what a node offers to Kubernetes.
std::string describe_mig(const Cluster& cluster);

}  // namespace gputwin::cli
