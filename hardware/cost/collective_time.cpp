// The latencies and protocol rates are the estimates that NCCL 2.30 tunes with (src/graph/tuning.cc). The GPU's and
// the network's constants correct them.

#include "hardware/cost/collective_time.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "base/statistics.hpp"
#include "base/transformed.hpp"

namespace gputwin::inline hardware {
namespace {

/// The times are in microseconds.
struct Latencies {
  double base;
  double nvlink_hop;
  double pcie_hop;
  double network_hop;
};

/// These tables have a row for each protocol.
constexpr std::array<Latencies, 3> ring_latencies{{{6.6, 0.6, 1.0, 2.7}, {14, 1.9, 2.5, 4.0}, {8.4, 3.4, 5.7, 14}}};
constexpr std::array<Latencies, 3> tree_latencies{{{6.8, 0.6, 1.0, 5.0}, {14, 1.25, 1.9, 8.5}, {8.4, 4.0, 4.0, 14}}};
constexpr Latencies nvls_latencies{0, 25, 25, 20.9};
/// LL spends half its bytes on flags, and LL128 a sixteenth and some time.
constexpr std::array<double, 3> protocol_shares{0.5, 0.92, 1};

struct Hops {
  double in_node = 0;
  double between_nodes = 0;
  double slow_links = 0;
};

Seconds latency_of(const Latencies& table, const Hops& hops, const GroupShape& group) {
  const GpuConstants& gpu = group.gpu->constants;
  const Seconds in_node =
      microseconds(group.crosses_pcie ? table.pcie_hop : table.nvlink_hop) * gpu.hop_latency_factor + gpu.hop_overhead;
  const Seconds between_nodes = microseconds(table.network_hop) + group.network.hop_latency;
  return microseconds(table.base) + gpu.collective_latency + in_node * hops.in_node +
         between_nodes * hops.between_nodes + group.link_latency * hops.slow_links;
}

/// Chunks pass both kinds of link in turn, so two that are about equally slow hold each other up a little.
/// The time is (a^5 + b^5)^(1/5), a smooth maximum.
Seconds in_series(Seconds a, Seconds b) {
  constexpr double sharpness = 5;
  const Seconds longer = std::max(a, b);
  if (!longer.positive()) return longer;
  return longer * std::pow(1 + std::pow(std::min(a, b) / longer, sharpness), 1 / sharpness);
}

/// LL is bound by polling flags, whatever the links can do.
Bandwidth ll_limit(const GroupShape& group) {
  if (group.nodes > 1) return gigabytes_per_second(group.nodes == 2 ? 39 : 20.4);
  if (group.gpu->architecture == Architecture::blackwell) return gigabytes_per_second(282);
  if (group.gpu->architecture == Architecture::hopper) return gigabytes_per_second(141);
  return gigabytes_per_second(group.gpu->architecture < Architecture::ampere ? 39 : 87.7);
}

Seconds under_protocol(Seconds transfer, Bytes bus_bytes, Protocol protocol, const GroupShape& group) {
  transfer = transfer / protocol_shares.at(static_cast<std::size_t>(protocol));
  return protocol == Protocol::ll ? std::max(transfer, bus_bytes / ll_limit(group)) : transfer;
}

/// A ring takes ranks - 1 hops a lap, and each edge carries `bus_factor` times the message.
CollectiveCost ring(CollectiveOp op, Bytes bytes, const GroupShape& group, Protocol protocol) {
  const double laps = op == CollectiveOp::all_reduce ? 2 : 1;
  // Under LL the root of a broadcast does not wait for the last rank, so one follows another down the ring.
  const bool streams = protocol == Protocol::ll && (op == CollectiveOp::broadcast || op == CollectiveOp::reduce);
  const Hops hops{.in_node = laps * (streams ? 1 : group.ranks - group.nodes),
                  .between_nodes = laps * (group.nodes - 1),
                  .slow_links = laps * std::min(group.link_crossings, group.nodes - 1)};
  const Bytes edge = bytes * bus_factor(op, group.ranks);
  const Seconds transfer = in_series(edge / group.node_rate, edge / group.network_rate);
  return {.algorithm = Algorithm::ring,
          .protocol = protocol,
          .latency = latency_of(ring_latencies.at(static_cast<std::size_t>(protocol)), hops, group),
          .transfer = under_protocol(transfer, edge, protocol, group),
          .edge_bytes = edge};
}

/// Between two nodes a tree sends the data once each way. With more, a node is a leaf of one tree and inside the other.
Bytes tree_network_bytes(Bytes bytes, const GroupShape& group) { return bytes * (group.nodes == 2 ? 1 : 2); }

Hops tree_hops(double in_node, const GroupShape& group) {
  return {in_node, 2 * std::floor(std::log2(group.nodes)), group.link_crossings > 0 ? 2.0 : 0.0};
}

/// The data go up and down a chain in each node and a binary tree of depth floor(log2(nodes)) between them.
CollectiveCost tree(Bytes bytes, const GroupShape& group, Protocol protocol) {
  const Hops hops = tree_hops(2.0 * (std::ceil(1.0 * group.ranks / group.nodes) - 1), group);
  const Bytes edge = tree_network_bytes(bytes, group);
  const Seconds transfer = in_series(2 * bytes / group.node_rate, edge / group.network_rate) / group.network.tree_share;
  return {.algorithm = Algorithm::tree,
          .protocol = protocol,
          .latency = latency_of(tree_latencies.at(static_cast<std::size_t>(protocol)), hops, group),
          .transfer = under_protocol(transfer, 2 * bytes, protocol, group),
          .edge_bytes = edge};
}

/// Each GPU sends the switch its buffer, and then its reduced share. Nodes are joined by a tree.
CollectiveCost nvls(Bytes bytes, const GroupShape& group) {
  const Bytes to_switch = bytes * (1 + 1.0 * group.nodes / group.ranks);
  const Bytes edge = tree_network_bytes(bytes, group);
  const Seconds in_node = to_switch / (group.node_rate * group.gpu->constants.switch_reduction_share);
  return {.algorithm = Algorithm::nvls,
          .latency = latency_of(nvls_latencies, tree_hops(1, group), group),
          .transfer = in_series(in_node, edge / (group.network_rate * group.network.tree_share)),
          .edge_bytes = edge};
}

CollectiveCost direct(CollectiveOp op, Bytes bytes, const GroupShape& group) {
  // A rank posts its sends in turn, a batch of peers at a time.
  constexpr double peers_at_once = 8;
  const double rounds = op == CollectiveOp::all_to_all ? std::ceil((group.ranks - 1) / peers_at_once) : 1;
  const Hops hops{.in_node = group.nodes == 1 ? rounds : 0,
                  .between_nodes = group.nodes > 1 ? rounds : 0,
                  .slow_links = group.link_crossings > 0 ? 1.0 : 0.0};
  const bool one_connection = op == CollectiveOp::send_recv && group.nodes > 1;
  const Bandwidth network =
      one_connection ? std::min(group.network_rate, group.network.connection_rate) : group.network_rate;
  return {.algorithm = Algorithm::direct,
          .latency = latency_of(ring_latencies.back(), hops, group),
          .transfer = bytes / std::min(group.node_rate, network),
          .edge_bytes = bytes,
          .link_bytes = bytes};
}

/// A message that takes about as long as its latency is too short to fill the pipeline of chunks and channels, which
/// costs time. A much longer one keeps the pipeline full, which hides some of the latency. With b as the transfer's
/// share of the time, the latency is scaled by 1 + 4 ramp b (1 - b) - latency_overlap b^2.
CollectiveCost with_ramp(CollectiveCost cost, const GroupShape& group) {
  const GpuConstants& gpu = group.gpu->constants;
  // On a steeper ramp, a slower link would save more latency than it costs.
  constexpr double steepest_ramp = 4;
  const double busy = cost.transfer / cost.alone();
  // A ring's latency grows with its nodes, but what it loses to half-filled chunks is about one node's worth.
  const double ramp =
      std::min(gpu.collective_ramp, steepest_ramp) / (cost.algorithm == Algorithm::ring ? group.nodes : 1);
  cost.latency *= 1 + ramp * 4 * busy * (1 - busy) - gpu.latency_overlap * busy * busy;
  return cost;
}

/// LL128 relies on whole 128-byte stores, which only NVLink and GPUDirect RDMA keep.
bool allows(Protocol protocol, const GroupShape& group) {
  if (protocol != Protocol::ll128) return true;
  return !group.crosses_pcie && !group.crosses_tcp && group.gpu->architecture >= Architecture::volta;
}

CollectiveCost modelled(CollectiveOp op, Bytes bytes, const GroupShape& group, std::optional<Algorithm> forced) {
  if (is_direct(op)) return with_ramp(direct(op, bytes, group), group);
  CollectiveCost best{.latency = Seconds::unlimited()};
  const auto consider = [&](const CollectiveCost& bare) {
    const CollectiveCost cost = with_ramp(bare, group);
    if (forced.value_or(cost.algorithm) == cost.algorithm && cost.alone() < best.alone()) best = cost;
  };
  for (const Protocol protocol : {Protocol::simple, Protocol::ll128, Protocol::ll}) {
    if (!allows(protocol, group)) continue;
    consider(ring(op, bytes, group, protocol));
    if (op == CollectiveOp::all_reduce) consider(tree(bytes, group, protocol));
  }
  const bool switch_helps = group.reduces_in_switch && group.ranks > 2 * group.nodes;
  if (op == CollectiveOp::all_reduce && (switch_helps || forced == Algorithm::nvls)) consider(nvls(bytes, group));
  best.link_bytes = bytes * bus_factor(op, group.ranks);
  if (op == CollectiveOp::all_reduce)
    best.link_bytes = std::min(best.link_bytes, tree_network_bytes(bytes, group) / group.network.tree_share);
  return best;
}

/// Gives the slowest of the costs that `cost_for` gives to the group as if it were all of one of its types.
template <class CostFor>
CollectiveCost of_slowest_gpu(const GroupShape& group, CostFor cost_for) {
  CollectiveCost slowest = cost_for(group);
  for (const GpuType* gpu : group.other_gpus) {
    GroupShape alike = group;
    alike.gpu = gpu;
    const CollectiveCost cost = cost_for(alike);
    if (cost.alone() > slowest.alone()) slowest = cost;
  }
  return slowest;
}

/// A measurement tells of the nodes' own links. So what it adds does not grow with a slower spine or link between
/// groups, and what it saves does not beat their rate or latency.
CollectiveCost corrected(CollectiveOp op, Bytes bytes, const GroupShape& group, double ratio) {
  CollectiveCost cost = modelled(op, bytes, group, std::nullopt);
  if (ratio < 1) {
    cost.latency = std::max(cost.latency * ratio, group.link_latency);
    cost.transfer = std::max(cost.transfer * ratio, cost.link_bytes / group.trunk_rate);
    return cost;
  }
  GroupShape own = group;
  own.link_latency = {};
  own.network_rate = std::max(group.network_rate, group.port_rate);
  const CollectiveCost on_own_links = modelled(op, bytes, own, std::nullopt);
  cost.latency += on_own_links.latency * (ratio - 1);
  cost.transfer += on_own_links.transfer * (ratio - 1);
  return cost;
}

CollectiveCost in_benchmark(CollectiveOp op, Bytes bytes, const GroupShape& group, std::optional<Algorithm> forced) {
  if (!group.corrections || forced) return modelled(op, bytes, group, forced);
  const auto& corrections = group.corrections->benchmark;
  if (const auto found = corrections.find(op); found != corrections.end())
    return corrected(op, bytes, group, found->second.ratio_at(bytes));
  CollectiveCost cost = modelled(op, bytes, group, forced);
  cost.latency = std::max(cost.latency, group.corrections->launch_floor - cost.transfer);
  return cost;
}

CollectiveCost in_training(CollectiveOp op, Bytes bytes, GroupShape group, const FrameworkConstants& framework) {
  // With fewer multiprocessors to copy with, a collective falls short of NVLink's rate, but not of PCIe's.
  group.node_rate = std::min(group.node_rate, group.nvlink_rate * framework.collective_share);
  group.network_rate *= group.loaded_share;
  group.port_rate *= group.network.loaded_share;
  const bool measured = group.corrections && group.corrections->training.contains(op);
  CollectiveCost cost = measured ? corrected(op, bytes, group, group.corrections->training.at(op).ratio_at(bytes))
                                 : modelled(op, bytes, group, std::nullopt);
  const bool staged = group.crosses_pcie && !group.gpu->peer_to_peer && op != CollectiveOp::send_recv;
  cost.latency +=
      (framework.collective_skew + (staged ? group.gpu->constants.staging_wait : Seconds())) * std::log2(group.ranks);
  return cost;
}

constexpr double far = 1.75;

std::vector<CurvePoint> without_those_slower_than_larger(const std::vector<CurvePoint>& curve) {
  std::vector<CurvePoint> kept;
  Seconds least_later = Seconds::unlimited();
  for (const CurvePoint& point : std::views::reverse(curve)) {
    if (point.time <= least_later * far) kept.push_back(point);
    least_later = std::min(least_later, point.time);
  }
  std::ranges::reverse(kept);
  return kept;
}

/// Up to this size a collective is all latency.
constexpr Bytes small(64 * 1024);

}  // namespace

std::vector<const GpuType*> GroupShape::gpus() const {
  std::vector all{gpu};
  all.insert(all.end(), other_gpus.begin(), other_gpus.end());
  return all;
}

void GroupShape::speed_up(const LinkFactors& factors) {
  nvlink_rate *= factors.nvlink;
  pcie_rate *= factors.pcie;
  node_rate = std::min(nvlink_rate, pcie_rate);
  port_rate *= factors.network;
  network_rate = std::min(port_rate, trunk_rate);
  network.connection_rate *= factors.network;
}

CollectiveCost collective_cost(CollectiveOp op, Bytes bytes, const GroupShape& group, std::optional<Algorithm> forced) {
  return of_slowest_gpu(group, [&](const GroupShape& alike) { return in_benchmark(op, bytes, alike, forced); });
}

CollectiveCost training_collective_cost(CollectiveOp op, Bytes bytes, const GroupShape& group,
                                        const FrameworkConstants& framework) {
  return of_slowest_gpu(group, [&](const GroupShape& alike) { return in_training(op, bytes, alike, framework); });
}

std::vector<CurvePoint> curve_without_humps(const Measurement& measurement, const GroupShape& group) {
  std::vector<CurvePoint> curve = without_those_slower_than_larger(curve_of(measurement));
  if (curve.size() < 3) return curve;
  const auto cost_of = [&](const CurvePoint& point) { return collective_cost(measurement.op, point.bytes, group); };
  // The smallest size tells of the latency, and the largest of the rate.
  const double latency_ratio = curve.front().time / cost_of(curve.front()).alone();
  const double transfer_ratio = curve.back().time / cost_of(curve.back()).alone();
  const auto is_in_hump = [&](const CurvePoint& point) {
    const CollectiveCost cost = cost_of(point);
    return point.time > (cost.latency * latency_ratio + cost.transfer * transfer_ratio) * far;
  };
  const auto last = std::prev(curve.end());
  curve.erase(std::remove_if(std::next(curve.begin()), last, is_in_hump), last);
  return curve;
}

std::vector<CurvePoint> curve_of(const Measurement& measurement) {
  std::map<Bytes, std::vector<double>> by_size;
  for (const Sample& sample : measurement.samples) {
    if (sample.flag.empty()) by_size[sample.bytes].push_back(sample.time.value());
  }
  return transformed(by_size, [](const auto& size) { return CurvePoint{size.first, Seconds(median(size.second))}; });
}

Seconds launch_floor(const Measurement& measurement) {
  if (!measurement.one_thread) return {};
  std::vector<double> times;
  for (const CurvePoint& point : curve_of(measurement)) {
    if (point.bytes <= small) times.push_back(point.time.value());
  }
  return Seconds(times.empty() ? 0 : median(times));
}

double Correction::ratio_at(Bytes bytes) const {
  const auto above = std::ranges::lower_bound(points_, bytes, {}, &Point::bytes);
  if (above == points_.end()) return points_.back().ratio;
  if (above == points_.begin()) return 1 + (above->ratio - 1) * std::min(1.0, std::max(bytes, small) / above->bytes);
  const Point& below = *std::prev(above);
  const double along = std::log(bytes / below.bytes) / std::log(above->bytes / below.bytes);
  return below.ratio * std::pow(above->ratio / below.ratio, along);
}

}  // namespace gputwin::inline hardware
