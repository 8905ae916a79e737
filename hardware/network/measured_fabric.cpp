#include "hardware/network/measured_fabric.hpp"

#include <algorithm>
#include <set>

#include "hardware/catalogue/calibration.hpp"
#include "hardware/network/router.hpp"

namespace gputwin::inline hardware {
namespace {

MeasuredNodes::Size size_of(const GpuGroups& groups, const GroupShape& shape, const Cluster& cluster) {
  if (groups.pattern != Pattern::pairs) return {shape.nodes, (shape.ranks + shape.nodes - 1) / shape.nodes};
  // The pairs are a ring of sends, or a few between two stages.
  const int nodes = shape.nodes == 1 ? 1 : cluster.nodes_holding(groups.gpus);
  const auto ranks = std::ssize(std::set(groups.gpus.begin(), groups.gpus.end()));
  return {nodes, static_cast<int>((ranks + nodes - 1) / nodes)};
}

/// Tells whether the nodes' traffic is TCP, as it was when it was measured.
bool measured_tcp(const Measurement* curve, NetworkKind network) {
  return network == NetworkKind::ethernet && curve != nullptr && curve->network.value_or(network) == network;
}

}  // namespace

MeasuredFabric::MeasuredFabric(const Cluster& cluster) : cluster_(cluster) {
  for (int group = 0; !cluster.calibration.empty() && group < std::ssize(cluster.groups); ++group) {
    Curves& curves = curves_.emplace_back(collectives_measured_on(cluster, group));
    std::erase_if(curves, [](const Measurement* curve) { return curve_of(*curve).empty(); });
    std::ranges::stable_partition(curves, [](const Measurement* curve) { return curve->gpus.size() < 2; });
  }
  if (std::ranges::all_of(curves_, [](const Curves& curves) { return curves.empty(); })) curves_.clear();
}

const MeasuredNodes* MeasuredFabric::nodes_of_group(int group, const std::vector<const GpuType*>& types) {
  if (curves_.empty()) return nullptr;
  Curves curves = curves_[group];
  // Any one of several kinds of GPU may have held a curve back, so it applies only where they all take part.
  std::erase_if(curves, [&](const auto* curve) { return curve->gpus.size() > 1 && !has_all_gpus_of(*curve, types); });
  if (curves.empty()) return nullptr;
  return &nodes_.try_emplace({group, curves}, cluster_, group, curves).first->second;
}

const MeasuredNodes::Scaling& MeasuredFabric::cached_scaling(const MeasuredNodes& nodes, Pattern pattern,
                                                             MeasuredNodes::Size size) {
  const auto [known, is_new] = scalings_.try_emplace({&nodes, pattern, size});
  if (is_new) known->second = nodes.scaling_for(pattern, size);
  return known->second;
}

/// A curve between like nodes says nothing of the spine, of a link between groups, or of TCP that it did not use.
double MeasuredFabric::GroupScaling::factor_on(LinkKind link) const {
  if (link == LinkKind::nvlink) return scaling.factors.nvlink;
  if (link == LinkKind::pcie || link == LinkKind::host_link) return scaling.factors.pcie;
  const bool measured = link == LinkKind::nic || (link == LinkKind::tcp_stack && knows_tcp);
  return measured ? scaling.factors.network * scaling.nic_factor : 1;
}

std::map<int, MeasuredFabric::GroupScaling> MeasuredFabric::by_node_group(const GpuGroups& groups,
                                                                          const GroupShape& shape) {
  const MeasuredNodes::Size size = size_of(groups, shape, cluster_);
  const std::vector<const GpuType*> types = shape.gpus();
  std::map<int, GroupScaling> by_group;
  for (const GpuId gpu : groups.gpus) by_group.try_emplace(cluster_.gpus[gpu].group);
  for (auto& [group, own] : by_group) {
    const MeasuredNodes* nodes = nodes_of_group(group, types);
    if (nodes == nullptr) continue;
    own = {.scaling = cached_scaling(*nodes, groups.pattern, size),
           .curves = nodes->curves(),
           .knows_tcp = measured_tcp(nodes->reference_curve(groups.pattern, size), cluster_.network.kind)};
  }
  return by_group;
}

void MeasuredFabric::adjust(const GpuGroups& groups, const Links& links, Route& route) {
  if (curves_.empty() || groups.pattern == Pattern::storage) return;
  const auto by_group = by_node_group(groups, route.shape);
  for (LinkLoad& load : route.loads) {
    if (const auto owner = links.group(load.link)) load.weight /= by_group.at(*owner).factor_on(links.kind(load.link));
  }
  const GroupScaling& first = by_group.begin()->second;
  double slowest_network = first.scaling.factors.network;
  bool same_curves = true;
  for (const auto& [group, own] : by_group) {
    slowest_network = std::min(slowest_network, own.scaling.factors.network);
    same_curves = same_curves && own.curves == first.curves;
  }
  route.shape.network.connection_rate *= slowest_network;
  // The finer corrections belong to one kind of node, so a mixed group gets none.
  if (!same_curves) return;
  route.shape.corrections = first.scaling.corrections;
  route.shape.network.tree_share *= first.scaling.tree_factor;
}

}  // namespace gputwin::inline hardware
