#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "core/program.hpp"
#include "cost/collective_time.hpp"

namespace gputwin {

struct Route;
class Links;

/// Brings routes into line with the collectives in the cluster's profiles. A log seldom says what links it ran over,
/// so each curve is set against the model of the scenario's own nodes: the rates are scaled until the two agree on
/// large messages, and where a group has the measured shape, the rest of the curve applies too.
class MeasuredFabric {
 public:
  explicit MeasuredFabric(const Cluster& cluster);

  void adjust(const GpuGroups& groups, const Links& links, Route& route);
  /// Measured over rated speed, between the nodes of a group; nothing without such a measurement.
  std::optional<double> network_factor(int group);
  /// The same within one of its nodes.
  std::optional<double> node_factor(int group);

 private:
  struct Size {
    int nodes = 1;
    int per_node = 1;

    auto operator<=>(const Size&) const = default;
  };
  /// What the measurements say of groups of one size and pattern on one kind of node.
  struct Finding {
    double node_factor = 1;
    double network_factor = 1;
    std::optional<double> tree_share;
    /// Those of such a group by the ratings.
    Bandwidth node_rate;
    Bandwidth network_rate;
    std::shared_ptr<const Corrections> corrections;
  };

  const Finding& finding_for(int group, Pattern pattern, Size size);
  [[nodiscard]] Size size_of(const Measurement& curve, int group) const;
  /// The curve most like this size, among those on one node or those on several. Null if there is none.
  [[nodiscard]] const Measurement* nearest(int group, Size size, const std::vector<CollectiveOp>& ops) const;
  [[nodiscard]] GroupShape scaled_shape(const Measurement& curve, int group, const Finding& finding) const;
  [[nodiscard]] std::shared_ptr<const Corrections> corrections_for(int group, Pattern pattern, Size size,
                                                                   const Finding& finding) const;

  const Cluster& cluster_;
  /// By node group; empty when no group has any.
  std::vector<std::vector<const Measurement*>> curves_;
  std::map<std::tuple<int, Pattern, Size>, Finding> findings_;
};

}  // namespace gputwin
