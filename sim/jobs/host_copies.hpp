#pragma once

#include "hardware/network/router.hpp"
#include "workloads/jobs/scheduling/demand.hpp"

namespace gputwin::sim {

/// Says what passes between a job's hosts and its GPUs, for one unit of its work.
struct HostCopies {
  /// The copies would take this time if its GPUs were all local, which is what its duration includes.
  Seconds local_time;
  Seconds time;
  /// Each weight is the bytes that cross the link.
  std::vector<LinkLoad> traffic;
};

/// A remote GPU is reached as rCUDA reaches it: a round trip for each call, and copies over the network.
HostCopies host_copies(const Job& job, const Allocation& allocation, const Cluster& cluster, Router& router);

}  // namespace gputwin::sim
