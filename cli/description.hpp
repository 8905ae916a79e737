#pragma once

#include <string>

#include "formats/scenario.hpp"

namespace gputwin::cli {

/// Gives the scenario's name and its workload in a few lines.
std::string describe_workload(const Scenario& scenario);
/// Lists the nodes, the network and whatever else the cluster gives.
std::string describe_cluster(const Cluster& cluster);
/// Lists the GPUs, batch and layers of each stage. Long runs of pipelines are cut short.
std::string describe_pipelines(const Plan& plan, const Cluster& cluster);

}  // namespace gputwin::cli
