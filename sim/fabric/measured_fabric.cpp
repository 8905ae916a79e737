#include "sim/fabric/measured_fabric.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/calibration.hpp"
#include "core/statistics.hpp"
#include "sim/fabric/benchmark_shape.hpp"
#include "sim/fabric/router.hpp"

namespace gputwin {
namespace {

using enum CollectiveOp;

std::vector<CollectiveOp> ops_in(Pattern pattern) {
  if (pattern == Pattern::ring) return {all_gather, reduce_scatter, all_reduce, broadcast, reduce};
  return {pattern == Pattern::pairs ? send_recv : all_to_all};
}

/// The best witnesses of a pattern's rate first. An all-reduce has several algorithms, so it says less than a gather.
std::vector<CollectiveOp> witnesses_of(Pattern pattern) {
  std::vector<CollectiveOp> ops = ops_in(pattern);
  for (const CollectiveOp op : {all_gather, reduce_scatter, all_reduce, broadcast, reduce, send_recv}) {
    if (std::ranges::find(ops, op) == ops.end()) ops.push_back(op);
  }
  return ops;
}

/// Of the curve's largest sizes; nothing where even those are mostly latency.
std::optional<double> modelled_over_measured(const Measurement& curve, const GroupShape& shape) {
  constexpr double span = 16;
  const std::vector<CurvePoint> points = curve_of(curve);
  std::vector<double> ratios;
  for (const CurvePoint& point : points) {
    const CollectiveCost cost = collective_cost(curve.op, point.bytes, shape);
    const bool large = point.bytes * span >= points.back().bytes;
    if (large && point.time > 2 * std::max(cost.latency, launch_floor(curve)))
      ratios.push_back(cost.alone() / point.time);
  }
  return ratios.empty() ? std::nullopt : std::optional(median(ratios));
}

/// The factor on all the shape's rates at which the model meets the curve.
double speed_factor(const Measurement& curve, GroupShape shape) {
  constexpr int rounds = 8;
  double factor = 1;
  for (int round = 0; round < rounds; ++round) {
    const double step = modelled_over_measured(curve, shape).value_or(1);
    factor *= step;
    shape.speed_up(step, step);
  }
  return factor;
}

/// A tree that beats the model is more likely an efficient one than a sign of links faster than their rating.
double tree_share_of(const Measurement& curve, GroupShape shape) {
  constexpr double best_share = 0.98;
  constexpr int rounds = 4;
  const double usual = shape.network.tree_share;
  if (collective_cost(curve.op, curve_of(curve).back().bytes, shape).algorithm == Algorithm::ring) return usual;
  for (int round = 0; round < rounds && curve.op == all_reduce; ++round) {
    const double share = shape.network.tree_share * modelled_over_measured(curve, shape).value_or(1);
    shape.network.tree_share = std::clamp(share, usual, std::max(usual, best_share));
  }
  return shape.network.tree_share;
}

Correction correction_from(const Measurement& curve, const GroupShape& shape, Seconds above) {
  std::vector<Correction::Point> points;
  for (const CurvePoint& point : curve_of(curve)) {
    const Seconds modelled = collective_cost(curve.op, point.bytes, shape).alone();
    if (point.time > above) points.push_back({point.bytes, point.time / modelled});
  }
  if (points.empty()) points.push_back({Bytes(1), 1});
  return Correction(std::move(points));
}

bool is_shared_trunk(LinkKind kind) { return kind == LinkKind::spine || kind == LinkKind::group_link; }

}  // namespace

MeasuredFabric::MeasuredFabric(const Cluster& cluster) : cluster_(cluster) {
  for (int group = 0; !cluster.calibration.empty() && group < std::ssize(cluster.groups); ++group) {
    auto& curves = curves_.emplace_back(collectives_measured_on(cluster, group));
    std::erase_if(curves, [](const Measurement* curve) { return curve_of(*curve).empty(); });
  }
  if (std::ranges::all_of(curves_, [](const auto& curves) { return curves.empty(); })) curves_.clear();
}

MeasuredFabric::Size MeasuredFabric::size_of(const Measurement& curve, int group) const {
  const int nodes = nodes_of(curve, cluster_.groups[group]);
  return {nodes, (curve.ranks + nodes - 1) / nodes};
}

const Measurement* MeasuredFabric::nearest(int group, Size size, const std::vector<CollectiveOp>& ops) const {
  const auto distance = [](int a, int b) { return std::abs(std::log(1.0 * a / b)); };
  const Measurement* best = nullptr;
  std::tuple<bool, double, double, std::ptrdiff_t> least;
  for (const Measurement* curve : curves_[group]) {
    const Size measured = size_of(*curve, group);
    const auto op = std::ranges::find(ops, curve->op);
    if (op == ops.end() || (measured.nodes > 1) != (size.nodes > 1)) continue;
    const bool other_pattern = (curve->op >= all_to_all || ops.front() >= all_to_all) && op != ops.begin();
    const std::tuple score{other_pattern, distance(measured.per_node, size.per_node),
                           distance(measured.nodes, size.nodes), op - ops.begin()};
    if (best != nullptr && score > least) continue;
    best = curve;
    least = score;
  }
  return best;
}

GroupShape MeasuredFabric::scaled_shape(const Measurement& curve, int group, const Finding& finding) const {
  GroupShape shape = benchmark_shape(curve, cluster_.groups[group], cluster_);
  shape.speed_up(finding.node_factor, finding.network_factor);
  shape.network.tree_share = finding.tree_share.value_or(shape.network.tree_share);
  return shape;
}

std::shared_ptr<const Corrections> MeasuredFabric::corrections_for(int group, Pattern pattern, Size size,
                                                                   const Finding& finding) const {
  auto corrections = std::make_shared<Corrections>();
  for (const CollectiveOp op : ops_in(pattern)) {
    const Measurement* curve = nearest(group, size, {op});
    if (curve == nullptr) continue;
    const GroupShape shape = scaled_shape(*curve, group, finding);
    const Correction of_links = correction_from(*curve, shape, launch_floor(*curve) * floors_of_the_host);
    corrections->training.emplace(op, of_links);
    corrections->benchmark.emplace(op, size_of(*curve, group) == size ? correction_from(*curve, shape, {}) : of_links);
  }
  const Measurement* any = nearest(group, size, witnesses_of(pattern));
  if (any != nullptr && size_of(*any, group) == size) corrections->launch_floor = launch_floor(*any);
  return corrections;
}

const MeasuredFabric::Finding& MeasuredFabric::finding_for(int group, Pattern pattern, Size size) {
  const auto [known, is_new] = findings_.try_emplace({group, pattern, size});
  Finding& finding = known->second;
  if (!is_new) return finding;
  const std::vector<CollectiveOp> ops = witnesses_of(pattern);
  if (const Measurement* curve = nearest(group, {1, size.per_node}, ops)) {
    finding.node_factor = speed_factor(*curve, scaled_shape(*curve, group, finding));
  }
  if (const Measurement* curve = size.nodes > 1 ? nearest(group, size, ops) : nullptr) {
    GroupShape shape = scaled_shape(*curve, group, finding);
    finding.tree_share = shape.network.tree_share = tree_share_of(*curve, shape);
    finding.network_factor = speed_factor(*curve, shape);
    finding.node_factor *= finding.network_factor;
  }
  const int nodes = std::min(size.nodes, 2);
  const Measurement like{.op = ops.front(), .ranks = std::max(2, nodes * size.per_node), .nodes = nodes};
  const GroupShape rated = benchmark_shape(like, cluster_.groups[group], cluster_);
  finding.node_rate = rated.node_rate;
  finding.network_rate = rated.network_rate;
  finding.corrections = corrections_for(group, pattern, size, finding);
  return finding;
}

std::optional<double> MeasuredFabric::network_factor(int group) {
  const Size size{2, cluster_.groups[group].gpus()};
  if (curves_.empty() || nearest(group, size, witnesses_of(Pattern::ring)) == nullptr) return std::nullopt;
  return finding_for(group, Pattern::ring, size).network_factor;
}

std::optional<double> MeasuredFabric::node_factor(int group) {
  const Size size{1, cluster_.groups[group].gpus()};
  if (curves_.empty() || nearest(group, size, witnesses_of(Pattern::ring)) == nullptr) return std::nullopt;
  return finding_for(group, Pattern::ring, size).node_factor;
}

void MeasuredFabric::adjust(const GpuGroups& groups, const Links& links, Route& route) {
  if (curves_.empty() || groups.pattern == Pattern::storage) return;
  GroupShape& shape = route.shape;
  std::set<int> kinds;
  for (const GpuId gpu : groups.gpus) kinds.insert(cluster_.gpus[gpu].group);
  Size size{shape.nodes, (shape.ranks + shape.nodes - 1) / shape.nodes};
  if (groups.pattern == Pattern::pairs) {
    // The pairs are a ring of sends, or a few between two stages.
    size.nodes = shape.nodes == 1 ? 1 : cluster_.nodes_holding(groups.gpus);
    const auto ranks = std::ssize(std::set(groups.gpus.begin(), groups.gpus.end()));
    size.per_node = static_cast<int>((ranks + size.nodes - 1) / size.nodes);
  }
  // Among unlike nodes, the slowest by the ratings need not be the slowest as measured.
  const auto factor_on = [&](Bandwidth Finding::* rate, double Finding::* factor) {
    Bandwidth rated = Bandwidth::unlimited();
    Bandwidth measured = Bandwidth::unlimited();
    for (const int group : kinds) {
      const Finding& finding = finding_for(group, groups.pattern, size);
      rated = std::min(rated, finding.*rate);
      measured = std::min(measured, finding.*rate * finding.*factor);
    }
    return rated < Bandwidth::unlimited() ? measured / rated : 1;
  };
  const double node_factor = factor_on(&Finding::node_rate, &Finding::node_factor);
  const double network_factor = factor_on(&Finding::network_rate, &Finding::network_factor);
  Bandwidth trunk_rate = Bandwidth::unlimited();
  Bandwidth own_rate = Bandwidth::unlimited();
  for (LinkLoad& load : route.loads) {
    const LinkKind kind = links.kind(load.link);
    if (!is_shared_trunk(kind)) load.weight /= kind < LinkKind::nic ? node_factor : network_factor;
    if (kind < LinkKind::nic) continue;
    Bandwidth& rate = is_shared_trunk(kind) ? trunk_rate : own_rate;
    rate = std::min(rate, links.capacity(load.link) / load.weight);
  }
  shape.speed_up(node_factor, network_factor);
  shape.network_rate = std::min(trunk_rate, own_rate);
  const auto same_curves = [&](int group) { return curves_[group] == curves_[*kinds.begin()]; };
  if (std::ranges::all_of(kinds, same_curves) && !(trunk_rate < own_rate)) {
    const Finding& finding = finding_for(*kinds.begin(), groups.pattern, size);
    shape.corrections = finding.corrections;
    shape.network.tree_share = finding.tree_share.value_or(shape.network.tree_share);
  }
}

}  // namespace gputwin
