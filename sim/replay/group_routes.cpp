#include "sim/replay/group_routes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"

namespace gputwin::sim {

RankGroup::RankGroup(std::vector<int> ranks, int world) : listed_(std::move(ranks)), world_(world), size_(world) {
  if (listed_.empty()) return;
  size_ = static_cast<int>(listed_.size());
  first_ = listed_.front();
  stride_ = size_ > 1 ? listed_[1] - first_ : 1;
  const std::int64_t block = std::int64_t{stride_} * size_;
  const bool even =
      std::ranges::adjacent_find(listed_, [this](int a, int b) { return b - a != stride_; }) == listed_.end();
  if (even && stride_ > 0 && world % block == 0 && first_ % block < stride_) listed_.clear();
}

bool RankGroup::contains(int rank) const {
  if (!listed_.empty()) return std::ranges::count(listed_, rank) > 0;
  return rank >= first_ && (rank - first_) % stride_ == 0 && (rank - first_) / stride_ < size_;
}

RankGroup RankGroup::resized(int world) const {
  if (world == world_) return *this;
  const auto refuse = [&](const std::string& fix) {
    return InputError(fmt::format("replay.ranks: a group of {} of the run's {} ranks has no place among {}; {}", size_,
                                  world_, world, fix));
  };
  if (!listed_.empty() && std::ranges::max(listed_) >= world) throw refuse(fmt::format(R"(set "ranks" to {})", world_));
  RankGroup group = *this;
  group.world_ = world;
  if (!listed_.empty()) return group;
  const bool outermost = stride_ * size_ == world_;
  const int step = outermost ? stride_ : stride_ * size_;
  if (world % step != 0) throw refuse(fmt::format(R"(set "ranks" to a multiple of {})", step));
  if (outermost) group.size_ = world / stride_;
  return group;
}

int GroupRoutes::route_of(const RankGroup& group, CollectiveOp op) {
  GpuGroups groups{op == CollectiveOp::all_to_all ? Pattern::all_to_all : Pattern::ring, group.size_, group.listed_};
  if (op == CollectiveOp::send_recv) {
    groups.pattern = Pattern::pairs;
    groups.gpus = {group.first_, group.first_ + group.stride_};
  }
  const auto [known, is_new] =
      known_.try_emplace({groups.pattern, group.stride_, group.size_, groups.gpus}, routes_.size());
  if (is_new) {
    const int block = groups.gpus.empty() ? group.stride_ * group.size_ : 0;
    // Each block of stride x size ranks holds `stride` groups, which are listed one after another.
    for (int at = 0; block > 0 && at < ranks_; ++at) {
      groups.gpus.push_back(at / block * block + at % block / group.size_ + at % group.size_ * group.stride_);
    }
    routes_.push_back(router_.route(groups));
    users_.emplace_back();
  }
  users_[known->second].insert(group.first_);
  return known->second;
}

FlowNetwork GroupRoutes::network() const {
  FlowNetwork network;
  std::map<int, int> kept;
  for (std::size_t route = 0; route < routes_.size(); ++route) {
    std::vector<LinkLoad>& loads = network.routes.emplace_back();
    for (const LinkLoad& load : routes_[route].loads) {
      const auto [link, is_new] = kept.try_emplace(load.link, network.capacities.size());
      if (is_new) network.capacities.push_back(router_.links().capacity(load.link));
      loads.push_back(
          {link->second, load.weight / routes_[route].connection_share / static_cast<double>(users_[route].size())});
    }
  }
  return network;
}

}  // namespace gputwin::sim
