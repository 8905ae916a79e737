#pragma once

#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "hardware/network/router.hpp"
#include "sim/engine/flow_network.hpp"

namespace gputwin::sim {

/// The ranks of a transfer. Most groups are one of a grid of like groups, which all make the transfer side by side.
class RankGroup {
 public:
  /// No ranks means all of the `world`.
  RankGroup(std::vector<int> ranks, int world);

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool contains(int rank) const;
  /// In a run of another size. The outermost groups of the grid are the data-parallel ones, and only they change.
  [[nodiscard]] RankGroup resized(int world) const;

 private:
  friend class GroupRoutes;

  /// Empty in a grid.
  std::vector<int> listed_;
  int world_;
  int first_ = 0;
  int stride_ = 1;
  int size_;
};

/// The routes of a replay's groups over one cluster, on which rank r has GPU r.
class GroupRoutes {
 public:
  GroupRoutes(const Cluster& cluster, int ranks) : router_(cluster), ranks_(ranks) {}

  int route_of(const RankGroup& group, CollectiveOp op);
  const Route& operator[](int route) const { return routes_[route]; }
  /// With a route for each of those above.
  [[nodiscard]] sim::FlowNetwork network() const;

 private:
  Router router_;
  int ranks_;
  std::map<std::tuple<Pattern, int, int, std::vector<int>>, int> known_;
  std::vector<Route> routes_;
  /// By route, the first ranks of the groups that are played. Each of those carries its part of the whole grid's load.
  std::vector<std::set<int>> users_;
};

}  // namespace gputwin::sim
