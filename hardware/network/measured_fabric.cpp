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

/// Whether the nodes' traffic is TCP, as it was when it was measured.
bool measured_tcp(const Measurement* curve, NetworkKind network) {
  return network == NetworkKind::ethernet && curve != nullptr && curve->network.value_or(network) == network;
}

/// A curve between like nodes says nothing of the spine, of a link between groups, or of TCP that it did not use.
double factor_on(LinkKind link, const MeasuredNodes::Finding& finding, bool knows_tcp) {
  if (link == LinkKind::nvlink) return finding.factors.nvlink;
  if (link == LinkKind::pcie || link == LinkKind::host_link) return finding.factors.pcie;
  const bool measured = link == LinkKind::nic || (link == LinkKind::tcp_stack && knows_tcp);
  return measured ? finding.factors.network * finding.nic_factor : 1;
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

const MeasuredNodes::Finding& MeasuredFabric::finding_for(const MeasuredNodes& nodes, Pattern pattern,
                                                          MeasuredNodes::Size size) {
  const auto [known, is_new] = findings_.try_emplace({&nodes, pattern, size});
  if (is_new) known->second = nodes.find(pattern, size);
  return known->second;
}

void MeasuredFabric::adjust(const GpuGroups& groups, const Links& links, Route& route) {
  if (curves_.empty() || groups.pattern == Pattern::storage) return;
  GroupShape& shape = route.shape;
  const MeasuredNodes::Size size = size_of(groups, shape, cluster_);
  const std::vector<const GpuType*> types = shape.gpus();
  std::map<int, MeasuredNodes::Finding> by_group;
  std::set<Curves> curves;
  std::set<int> knowing_tcp;
  for (const GpuId gpu : groups.gpus) by_group.try_emplace(cluster_.gpus[gpu].group);
  double slowest_network = std::numeric_limits<double>::max();
  for (auto& [group, finding] : by_group) {
    const MeasuredNodes* nodes = nodes_of_group(group, types);
    if (nodes != nullptr) finding = finding_for(*nodes, groups.pattern, size);
    if (nodes != nullptr && measured_tcp(nodes->witness(groups.pattern, size), cluster_.network.kind))
      knowing_tcp.insert(group);
    curves.insert(nodes != nullptr ? nodes->curves() : Curves());
    slowest_network = std::min(slowest_network, finding.factors.network);
  }
  for (LinkLoad& load : route.loads) {
    const auto owner = links.group(load.link);
    if (owner) load.weight /= factor_on(links.kind(load.link), by_group.at(*owner), knowing_tcp.contains(*owner));
  }
  shape.network.connection_rate *= slowest_network;
  if (curves.size() > 1) return;
  const MeasuredNodes::Finding& finding = by_group.begin()->second;
  shape.corrections = finding.corrections;
  shape.network.tree_share *= finding.tree_factor;
}

}  // namespace gputwin::inline hardware
