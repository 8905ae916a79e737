#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "hardware/network/measured_nodes.hpp"

namespace gputwin::inline hardware {

struct Route;
class Links;

/// Brings routes into line with the collectives in the cluster's profiles.
class MeasuredFabric {
 public:
  explicit MeasuredFabric(const Cluster& cluster);

  /// Weights each load by how fast its link was measured to be, and gives the shape its corrections.
  void adjust(const GpuGroups& groups, const Links& links, Route& route);
  /// This gives null where no curve applies to a transfer among GPUs of these types in the group.
  const MeasuredNodes* nodes_of_group(int group, const std::vector<const GpuType*>& types);

 private:
  using Curves = std::vector<const Measurement*>;

  const MeasuredNodes::Finding& finding_for(const MeasuredNodes& nodes, Pattern pattern, MeasuredNodes::Size size);

  const Cluster& cluster_;
  /// By node group; empty when no group has any.
  std::vector<Curves> curves_;
  std::map<std::pair<int, Curves>, MeasuredNodes> nodes_;
  std::map<std::tuple<const MeasuredNodes*, Pattern, MeasuredNodes::Size>, MeasuredNodes::Finding> findings_;
};

}  // namespace gputwin::inline hardware
