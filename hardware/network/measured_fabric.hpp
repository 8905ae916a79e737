#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "hardware/network/links.hpp"
#include "hardware/network/measured_nodes.hpp"

namespace gputwin::inline hardware {

struct Route;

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
  /// The curves of one node group say this of one transfer.
  struct GroupScaling {
    MeasuredNodes::Scaling scaling;
    Curves curves;
    bool knows_tcp = false;

    [[nodiscard]] double factor_on(LinkKind link) const;
  };

  std::map<int, GroupScaling> by_node_group(const GpuGroups& groups, const GroupShape& shape);
  const MeasuredNodes::Scaling& cached_scaling(const MeasuredNodes& nodes, Pattern pattern, MeasuredNodes::Size size);

  const Cluster& cluster_;
  /// Each node group has a list, unless no group has any curve.
  std::vector<Curves> curves_;
  std::map<std::pair<int, Curves>, MeasuredNodes> nodes_;
  std::map<std::tuple<const MeasuredNodes*, Pattern, MeasuredNodes::Size>, MeasuredNodes::Scaling> scalings_;
};

}  // namespace gputwin::inline hardware
