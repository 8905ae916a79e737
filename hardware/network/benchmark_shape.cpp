#include "hardware/network/benchmark_shape.hpp"

#include <algorithm>

#include "hardware/network/router.hpp"

namespace gputwin::inline hardware {
namespace {

/// Nodes like those of the group, with whatever links the measurement says that it ran over.
Cluster bench_of(const Measurement& measurement, NodeGroup nodes, const Cluster& cluster) {
  Cluster bench{
      .gpu_types = cluster.gpu_types,
      .network = {.kind = measurement.network.value_or(cluster.network.kind), .constants = cluster.network.constants}};
  if (measurement.nic_bandwidth) {
    nodes.nic_bandwidth = measurement.nic_bandwidth;
    nodes.nics = measurement.nics.value_or(nodes.nics);
  }
  if (measurement.interconnect) {
    nodes.interconnect = *measurement.interconnect;
    nodes.interconnect_bandwidth.reset();
  }
  nodes.gpus_per_host_link = measurement.gpus_per_host_link.value_or(nodes.gpus_per_host_link);
  for (GpuType& gpu : bench.gpu_types) {
    gpu.link_bandwidth = measurement.link_bandwidth.value_or(gpu.link_bandwidth);
    gpu.pcie_bandwidth = measurement.pcie_bandwidth.value_or(gpu.pcie_bandwidth);
    gpu.peer_to_peer = measurement.peer_to_peer.value_or(gpu.peer_to_peer);
  }
  bench.add_group(std::move(nodes));
  return bench;
}

}  // namespace

GpuGroups benchmark_groups(CollectiveOp op, const std::vector<GpuId>& gpus) {
  const int ranks = static_cast<int>(gpus.size());
  if (op != CollectiveOp::send_recv) {
    return {op == CollectiveOp::all_to_all ? Pattern::all_to_all : Pattern::ring, ranks, gpus};
  }
  GpuGroups pairs{Pattern::pairs, 2};
  for (int rank = 0; rank < ranks; ++rank) pairs.gpus.insert(pairs.gpus.end(), {gpus[rank], gpus[(rank + 1) % ranks]});
  return pairs;
}

int nodes_of(const Measurement& measurement, const NodeGroup& group) {
  return measurement.nodes.value_or((measurement.ranks + group.gpus() - 1) / group.gpus());
}

GroupShape benchmark_shape(const Measurement& measurement, const NodeGroup& group, const Cluster& cluster) {
  NodeGroup nodes = group;
  nodes.count = nodes_of(measurement, group);
  const int per_node = (measurement.ranks + nodes.count - 1) / nodes.count;
  nodes.slots.resize(std::max(per_node, group.gpus()), group.slots.back());
  const Cluster bench = bench_of(measurement, std::move(nodes), cluster);
  std::vector<GpuId> gpus = first_gpus_of_nodes(bench, per_node);
  gpus.resize(measurement.ranks);
  GroupShape shape = Router(bench).route(benchmark_groups(measurement.op, gpus)).shape;
  const auto in_cluster = [&](const GpuType* gpu) { return &cluster.gpu_types[gpu - bench.gpu_types.data()]; };
  shape.gpu = in_cluster(shape.gpu);
  std::ranges::transform(shape.other_gpus, shape.other_gpus.begin(), in_cluster);
  return shape;
}

}  // namespace gputwin::inline hardware
