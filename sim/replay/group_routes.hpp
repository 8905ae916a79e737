#pragma once

#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "hardware/network/router.hpp"
#include "sim/engine/flow_network.hpp"

namespace gputwin::sim {

/// These ranks take part in a transfer. Most groups lie in a grid of like groups, which all make it side by side.
class RankGroup {
 public:
  /// An empty list stands for all ranks of the `world`.
  RankGroup(std::vector<int> ranks, int world);

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool contains(int rank) const;
  /// Gives the group in a run of another size. Only the grid's outermost groups change, being the data-parallel ones.
  [[nodiscard]] RankGroup resized(int world) const;

 private:
  friend class GroupRoutes;

  /// A group of a grid lists no ranks, since its first rank, stride and size tell them.
  std::vector<int> listed_;
  int world_;
  int first_ = 0;
  int stride_ = 1;
  int size_;
};

/// This finds the routes of a replay's groups over one cluster, on which rank r has GPU r.
class GroupRoutes {
 public:
  GroupRoutes(const Cluster& cluster, int ranks) : router_(cluster), ranks_(ranks) {}

  int route_of(const RankGroup& group, CollectiveOp op);
  const Route& operator[](int route) const { return routes_[route]; }
  /// Gives a network whose routes have the numbers that `route_of` gave.
  [[nodiscard]] FlowNetwork network() const;

 private:
  Router router_;
  int ranks_;
  std::map<std::tuple<Pattern, int, int, std::vector<int>>, int> known_;
  std::vector<Route> routes_;
  /// Each route has the first ranks of the groups that are played. These share the load of the whole grid.
  std::vector<std::set<int>> users_;
};

}  // namespace gputwin::sim
