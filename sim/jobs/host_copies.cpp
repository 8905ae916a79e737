#include "sim/jobs/host_copies.hpp"

#include <algorithm>
#include <map>

namespace gputwin::sim {
namespace {

/// A pipeline of pinned buffers keeps this part of its slowest link, as rCUDA reaches 9.91 GB/s of 10.06 GB/s.
constexpr double pipeline_share = 0.985;
/// A thread is assumed to copy pageable memory into a pinned buffer at this rate.
constexpr Bandwidth staging_rate = gigabytes_per_second(10);

/// Copies that run side by side take as long as their fullest link.
class Copies {
 public:
  void add(const Route& route, Bytes bytes) {
    for (const LinkLoad& load : route.loads) by_link_[load.link] += bytes * load.weight;
  }

  [[nodiscard]] Seconds time(const Links& links) const {
    Seconds longest;
    for (const auto& [link, bytes] : by_link_) longest = std::max(longest, bytes / links.capacity(link));
    return longest;
  }

  [[nodiscard]] std::vector<LinkLoad> traffic() const {
    std::vector<LinkLoad> loads;
    for (const auto& [link, bytes] : by_link_) {
      if (bytes.positive()) loads.push_back({link, bytes.value()});
    }
    return loads;
  }

 private:
  std::map<int, Bytes> by_link_;
};

}  // namespace

HostCopies host_copies(const Job& job, const Allocation& allocation, const Cluster& cluster, Router& router) {
  if (!job.duration.positive() || (!job.traffic.copied.positive() && job.traffic.calls == 0)) return {};
  const double part = Seconds(1) / job.time_on_gpus();
  const Bytes bytes = job.traffic.copied * part;
  const Seconds staging = job.traffic.pageable ? bytes / staging_rate : Seconds();
  Copies if_local;
  Copies actual;
  Seconds round_trip;
  Seconds on_one_connection;
  std::size_t remote_gpus = 0;
  for (std::size_t index = 0; index < allocation.gpus.size(); ++index) {
    const GpuId gpu = allocation.gpus[index];
    const int own_node = cluster.gpus[gpu].node;
    const bool local = std::ranges::binary_search(allocation.hosts, own_node, {}, &Allocation::Host::node);
    const int node = local ? own_node : allocation.hosts[index * allocation.hosts.size() / allocation.gpus.size()].node;
    const Route route = router.host_route(node, gpu);
    if_local.add(router.host_route(own_node, gpu), bytes);
    actual.add(route, bytes);
    if (local) continue;
    ++remote_gpus;
    const Seconds software =
        cluster.groups[cluster.nodes[node].group].host_latency + cluster.group_of(gpu).host_latency;
    round_trip = std::max(round_trip, 2 * (route.shape.network.hop_latency + route.shape.link_latency + software));
    on_one_connection = std::max(on_one_connection, bytes / route.shape.network.connection_rate);
  }
  // CUDA stages a pageable copy and then sends it. rCUDA stages one piece while it sends another.
  const Seconds local_time = staging + if_local.time(router.links());
  const Seconds pipelined = std::max({staging, actual.time(router.links()), on_one_connection}) / pipeline_share;
  const Seconds remote_time = pipelined + round_trip * job.traffic.calls * part;
  const Seconds time = std::max(remote_gpus > 0 ? remote_time : Seconds(),
                                remote_gpus < allocation.gpus.size() ? local_time : Seconds());
  return {.local_time = local_time, .time = time, .traffic = actual.traffic()};
}

}  // namespace gputwin::sim
