#pragma once

#include <span>
#include <vector>

#include "workloads/jobs/scheduling/site.hpp"

namespace gputwin::inline workloads {

struct TypicalDemand {
  Demand demand;
  double frequency = 0;
};

/// Lists the commonest demands among the site's jobs, until they cover 95% of them.
std::vector<TypicalDemand> typical_demands(const Site& site);

/// Says what is free on one node, as it is or as it might be.
struct NodeRoom {
  int node = 0;
  std::vector<int> gpus;
  HostResources host;
};

/// Counts the thousandths of a GPU on the node that a job drawn from the workload could not use.
double expected_fragment(const NodeRoom& room, std::span<const TypicalDemand> workload, const Layout& layout);

}  // namespace gputwin::inline workloads
