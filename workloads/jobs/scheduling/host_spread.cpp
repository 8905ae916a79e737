#include "workloads/jobs/scheduling/host_spread.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>

namespace gputwin::inline workloads {
namespace {

Demand by_node(Demand demand, int nodes, HostResources on_each) {
  demand.nodes = nodes;
  demand.host = {};
  HostResources& on_each_node = demand.gpus == 0 ? demand.host : demand.node_host;
  on_each_node = on_each;
  return demand;
}

/// Lists the amounts that the nodes which the demand may use have of one resource, the largest first.
std::vector<std::int64_t> sizes_of(std::int64_t HostResources::* resource, const Demand& demand, const Pool& empty) {
  const Demand bare = by_node(demand, demand.nodes, {});
  std::vector<std::int64_t> sizes;
  for (int node = 0; node < empty.layout().node_count(); ++node) {
    if (empty.usable(node, bare) > 0) sizes.push_back(empty.host_room(node).*resource);
  }
  std::ranges::sort(sizes, std::greater<>());
  return sizes;
}

/// A record has only totals, and a job on unlike nodes took more of the larger ones. If so many nodes can hold the
/// totals, it books on each what the smaller ones have.
std::optional<Demand> on_unlike_nodes(const Demand& demand, int nodes, HostResources even, const Pool& empty) {
  const auto cpus = sizes_of(&HostResources::millicpus, demand, empty);
  const auto memories = sizes_of(&HostResources::kibibytes, demand, empty);
  const auto hold = [&](const std::vector<std::int64_t>& sizes, std::int64_t on_each) {
    return std::accumulate(sizes.begin(), sizes.begin() + nodes, 0.0) >= static_cast<double>(on_each) * nodes;
  };
  if (std::ssize(cpus) < nodes || !hold(cpus, even.millicpus) || !hold(memories, even.kibibytes)) return std::nullopt;
  HostResources tried = even;
  for (std::size_t rank = nodes - 1; rank < cpus.size(); ++rank) {
    const HostResources lower{std::min(even.millicpus, cpus[rank]), std::min(even.kibibytes, memories[rank])};
    if (lower == tried) continue;
    tried = lower;
    if (const Demand lowered = by_node(demand, nodes, lower); empty.fits(lowered)) return lowered;
  }
  return std::nullopt;
}

}  // namespace

Demand spread_hosts(const Job& job, Demand demand, const Pool& empty) {
  const int nodes = demand.nodes > 0 ? demand.nodes : job.recorded_nodes;
  if (nodes <= 1 || demand.gpus == 1 || (demand.gpus > 0 && demand.gpus < nodes)) return demand;
  const bool as_recorded = demand.gpus > 0 && demand.nodes == job.recorded_nodes;
  if (!as_recorded && empty.fits(demand)) return demand;
  const std::int64_t millicpus =
      std::max<std::int64_t>(std::llround(job.cpus * 1000), demand.host.millicpus * demand.gpus);
  const HostResources even =
      demand.gpus == 0 ? demand.host : HostResources{millicpus / nodes, kibibytes_in(job.memory / nodes)};
  if (const Demand spread = by_node(demand, nodes, even); empty.fits(spread)) return spread;
  if (nodes != job.recorded_nodes || empty.fits(demand)) return demand;
  return on_unlike_nodes(demand, nodes, even, empty).value_or(demand);
}

}  // namespace gputwin::inline workloads
