#pragma once

#include <string>

#include "formats/scenario.hpp"

namespace gputwin::cli {

/// The name, the model and the plan, in a few lines.
std::string describe_workload(const Scenario& scenario);
/// The nodes, the network and whatever else the cluster gives.
std::string describe_cluster(const Cluster& cluster);
/// The GPUs, batch and layers of each stage. Long runs of pipelines are cut short.
std::string describe_pipelines(const Plan& plan, const Cluster& cluster);

}  // namespace gputwin::cli
