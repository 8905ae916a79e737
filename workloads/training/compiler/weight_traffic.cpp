#include "workloads/training/compiler/weight_traffic.hpp"

#include <ranges>

namespace gputwin::inline workloads {

std::vector<WeightTraffic::Share> WeightTraffic::shares_of(int unit) const {
  std::vector<Share> shares;
  const auto add = [&](int slot, const Weights& weights, double parts) {
    if (weights.count > 0) shares.push_back({slot, {weights.count / parts, weights.trained / parts}});
  };
  if (const auto group = spec_.weight_groups.find(unit); group != spec_.weight_groups.end()) {
    add(group->second.slot, units_.shared_weights(unit), group->second.rings);
  }
  if (sharding_.expert_shards > 1) {
    const bool own_group = training_.plan.ep > 1;
    const WeightGroup& dense = spec_.weight_groups.at(unit);
    add(own_group ? slot::expert_weights : dense.slot, units_[unit].experts, 1.0 * dense.rings * training_.plan.ep);
  }
  return shares;
}

std::map<int, double> WeightTraffic::trained_weights() const {
  std::map<int, double> by_slot;
  for (const int unit : units_.all()) {
    for (const Share& share : shares_of(unit)) {
      if (share.weights.trained > 0) by_slot[share.slot] += share.weights.trained;
    }
  }
  return by_slot;
}

void WeightTraffic::add_to_pass(const std::vector<int>& order, bool gathers, bool reduces,
                                std::vector<Segment>& segments) const {
  const bool overlapped = training_.plan.overlap_dp;
  std::vector<Wait> awaited;
  // A wait for a gather does not cover what has been started on its channel since.
  const auto start = [&](const Start& transfer, std::vector<Signal>& signals) {
    signals.emplace_back(transfer);
    for (Wait& wait : awaited) wait.pending += static_cast<int>(wait.slot == transfer.slot);
  };
  const auto fetch = [&](std::size_t index, Segment& segment) {
    if (!gathers || index >= order.size()) return;
    for (const Share& share : shares_of(order[index])) {
      start(gather(share.slot, share.weights.count), segment.before);
      awaited.push_back({share.slot});
    }
  };
  const auto reductions = reduces ? bucketed_reductions(order) : std::vector<std::vector<Start>>(order.size());
  for (std::size_t index = 0; index < order.size(); ++index) {
    Segment& segment = segments[index];
    if (index == 0 || !overlapped) fetch(index, segment);
    segment.before.insert(segment.before.end(), awaited.begin(), awaited.end());
    awaited.clear();
    if (overlapped) fetch(index + 1, segment);
    for (const Start& bucket : reductions[index]) {
      start(bucket, segment.after);
      if (!overlapped) segment.after.emplace_back(Wait{bucket.slot});
    }
  }
}

std::vector<std::vector<Start>> WeightTraffic::bucketed_reductions(const std::vector<int>& order) const {
  std::map<int, std::size_t> last_unit;
  for (std::size_t index = 0; index < order.size(); ++index) {
    for (const Share& share : shares_of(order[index])) last_unit[share.slot] = index;
  }
  std::vector<std::vector<Start>> reductions(order.size());
  std::map<int, double> buckets;
  for (std::size_t index = 0; index < order.size(); ++index) {
    for (const Share& share : shares_of(order[index])) {
      double& bucket = buckets[share.slot];
      bucket += share.weights.trained;
      const bool closes = sharding_.reduced * bucket >= training_.framework.bucket || index == last_unit[share.slot];
      if (!closes || bucket <= 0) continue;
      reductions[index].push_back(reduction(share.slot, bucket));
      bucket = 0;
    }
  }
  return reductions;
}

std::vector<Signal> WeightTraffic::start_of_step() const {
  std::vector<Signal> signals;
  if (!gathers_at_start()) return signals;
  for (const int unit : units_.all()) {
    for (const Share& share : shares_of(unit)) {
      if (share.weights.trained > 0) signals.emplace_back(gather(share.slot, share.weights.trained));
    }
  }
  return signals;
}

void WeightTraffic::await_updated_weights(const std::vector<int>& order, std::vector<Segment>& segments) const {
  if (order.empty()) return;
  std::map<int, int> later_gathers;
  for (const int unit : units_.all() | std::views::reverse) {
    if (unit < order.front()) break;
    for (const Share& share : shares_of(unit)) {
      if (share.weights.trained == 0) continue;
      int& pending = later_gathers[share.slot];
      if (unit <= order.back()) segments[unit - order.front()].before.emplace_back(Wait{share.slot, pending});
      ++pending;
    }
  }
}

std::vector<Signal> WeightTraffic::before_update() const {
  std::vector<Signal> signals;
  const auto by_slot = trained_weights();
  if (!reduces_in_pass(spec_.rounds - 1)) {
    for (const auto& [slot, weights] : by_slot) signals.emplace_back(reduction(slot, weights));
  }
  for (const auto& [slot, weights] : by_slot) signals.emplace_back(Wait{slot});
  return signals;
}

std::vector<Signal> WeightTraffic::after_update() const {
  std::vector<Signal> signals;
  if (!sharding_.gathers_after_update() || gathers_at_start()) return signals;
  for (const auto& [slot, weights] : trained_weights()) {
    signals.emplace_back(gather(slot, weights));
    signals.emplace_back(Wait{slot});
  }
  return signals;
}

}  // namespace gputwin::inline workloads
