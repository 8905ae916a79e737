#include "workloads/training/compiler/weight_traffic.hpp"

#include <algorithm>
#include <ranges>

#include "workloads/training/program.hpp"

namespace gputwin::inline workloads {
namespace {

/// Counts the transfers started on each channel, so that a wait can name an earlier one.
class Tickets {
 public:
  struct Ticket {
    int slot = 0;
    int number = 0;
  };

  Ticket start(const Start& transfer, std::vector<Signal>& signals) {
    signals.emplace_back(transfer);
    ++started_[transfer.slot];
    return {transfer.slot, started_[transfer.slot]};
  }

  void await(const Ticket& ticket, std::vector<Signal>& signals) {
    signals.emplace_back(Wait{ticket.slot, started_[ticket.slot] - ticket.number});
  }

 private:
  std::map<int, int> started_;
};

}  // namespace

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
  for (const UnitRange& chunk : spec_.chunks) {
    for (int unit = chunk.first; unit < chunk.end; ++unit) {
      for (const Share& share : shares_of(unit)) {
        if (share.weights.trained > 0) by_slot[share.slot] += share.weights.trained;
      }
    }
  }
  return by_slot;
}

Start WeightTraffic::reduction(int slot, double weights) const {
  return {slot, sharding_.reduction(), sharding_.reduced * weights};
}

Start WeightTraffic::gather(int slot, double weights) const {
  return {slot, CollectiveOp::all_gather, sharding_.gathered() * weights};
}

void WeightTraffic::add_to_pass(const std::vector<int>& order, bool gathers, bool reduces,
                                std::vector<Segment>& segments) const {
  const bool overlapped = training_.plan.overlap_dp;
  Tickets tickets;
  std::vector<Tickets::Ticket> awaited;
  const auto fetch = [&](std::size_t index, Segment& segment) {
    if (!gathers || index >= order.size()) return;
    for (const Share& share : shares_of(order[index])) {
      awaited.push_back(tickets.start(gather(share.slot, share.weights.count), segment.before));
    }
  };
  const auto reductions = reduces ? bucketed_reductions(order) : std::vector<std::vector<Start>>(order.size());
  for (std::size_t index = 0; index < order.size(); ++index) {
    Segment& segment = segments[index];
    if (index == 0 || !overlapped) fetch(index, segment);
    for (const Tickets::Ticket& ticket : awaited) tickets.await(ticket, segment.before);
    awaited.clear();
    if (overlapped) fetch(index + 1, segment);
    for (const Start& bucket : reductions[index]) {
      const auto ticket = tickets.start(bucket, segment.after);
      if (!overlapped) tickets.await(ticket, segment.after);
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
  for (const UnitRange& chunk : spec_.chunks) {
    for (int unit = chunk.first; unit < chunk.end; ++unit) {
      for (const Share& share : shares_of(unit)) {
        if (share.weights.trained > 0) signals.emplace_back(gather(share.slot, share.weights.trained));
      }
    }
  }
  return signals;
}

void WeightTraffic::await_updated_weights(const std::vector<int>& order, std::vector<Segment>& segments) const {
  if (order.empty()) return;
  std::map<int, int> later_gathers;
  for (const UnitRange& chunk : spec_.chunks | std::views::reverse) {
    for (int unit = chunk.end - 1; unit >= std::max(chunk.first, order.front()); --unit) {
      for (const Share& share : shares_of(unit)) {
        if (share.weights.trained == 0) continue;
        int& pending = later_gathers[share.slot];
        if (unit <= order.back()) segments[unit - order.front()].before.emplace_back(Wait{share.slot, pending});
        ++pending;
      }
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
