#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "hardware/cost/collective_time.hpp"
#include "hardware/network/gpu_groups.hpp"
#include "hardware/network/nic_rating.hpp"

namespace gputwin::inline hardware {

/// What the collectives that were measured on one kind of node say of its links. Each curve is set against the model
/// of the nodes that it ran on, and their rates are scaled until the two agree on large messages.
class MeasuredNodes {
 public:
  struct Size {
    int nodes = 1;
    int per_node = 1;

    auto operator<=>(const Size&) const = default;
  };
  /// This holds for groups of one size and pattern.
  struct Finding {
    /// Measured over rated speed, on the nodes that were measured.
    LinkFactors factors;
    /// Where these nodes' NICs are taken to be the measured ones, this undoes the difference between their ratings.
    double nic_factor = 1;
    double tree_factor = 1;
    std::shared_ptr<const Corrections> corrections;
  };

  /// No curve is empty, and the one that should win comes last.
  MeasuredNodes(const Cluster& cluster, int group, std::vector<const Measurement*> curves);

  [[nodiscard]] const std::vector<const Measurement*>& curves() const { return curves_; }
  [[nodiscard]] Finding find(Pattern pattern, Size size) const;
  /// The curve that sets the rate of such a group. It is null if there is none.
  [[nodiscard]] const Measurement* witness(Pattern pattern, Size size) const;
  /// A curve that does not say what links it ran over is taken to have run on these nodes.
  [[nodiscard]] const NodeGroup& bench() const { return bench_; }
  /// Whether the curve's rate stands for the group's NICs as it is. Otherwise it scales with their rating.
  [[nodiscard]] bool stands_for_nics(const Measurement& curve) const;

 private:
  void choose_bench_nics();
  void choose_bench_interconnect();
  [[nodiscard]] Size size_of(const Measurement& curve) const;
  /// The curve most like this size, among those on one node or those on several. Null if there is none.
  [[nodiscard]] const Measurement* nearest(Size size, const std::vector<CollectiveOp>& ops) const;
  [[nodiscard]] GroupShape scaled_shape(const Measurement& curve, const Finding& finding) const;
  void fit_network(const Measurement& curve, Finding& finding) const;
  [[nodiscard]] std::shared_ptr<const Corrections> corrections_for(Pattern pattern, Size size,
                                                                   const Finding& finding) const;

  const Cluster& cluster_;
  const NodeGroup& group_;
  std::vector<const Measurement*> curves_;
  NodeGroup bench_;
  /// The group's NICs could not have carried the curves that state no rating.
  bool slower_nics_ = false;
};

}  // namespace gputwin::inline hardware
