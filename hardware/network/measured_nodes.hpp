#pragma once

#include <memory>
#include <vector>

#include "hardware/collective.hpp"
#include "hardware/cost/collective_time.hpp"
#include "hardware/network/benchmark_shape.hpp"

namespace gputwin::inline hardware {

/// Works out what the collectives that were measured on one kind of node say of its links. It scales the rates of the
/// nodes that a curve ran on until model and curve agree on large messages.
class MeasuredNodes {
 public:
  struct Size {
    int nodes = 1;
    int per_node = 1;

    auto operator<=>(const Size&) const = default;
  };
  struct Scaling {
    LinkFactors factors;
    /// Where these nodes' NICs are taken to be the measured ones, this undoes the difference between their ratings.
    double nic_factor = 1;
    double tree_factor = 1;
    std::shared_ptr<const Corrections> corrections;
  };

  /// No curve is empty, and the one that should win comes last.
  MeasuredNodes(const Cluster& cluster, int group, std::vector<const Measurement*> curves);

  [[nodiscard]] const std::vector<const Measurement*>& curves() const { return curves_; }
  [[nodiscard]] Scaling scaling_for(Pattern pattern, Size size) const;
  /// Gives the curve that sets the rate of such a group, or null if there is none.
  [[nodiscard]] const Measurement* reference_curve(Pattern pattern, Size size) const;
  /// A curve that does not say what links it ran over is taken to have run on these nodes.
  [[nodiscard]] const NodeGroup& bench() const { return bench_; }
  /// Tells whether the curve's rate stands for the group's NICs as it is. Otherwise it scales with their rating.
  [[nodiscard]] bool stands_for_nics(const Measurement& curve) const;

 private:
  void choose_bench_nics();
  void choose_bench_interconnect();
  [[nodiscard]] Size size_of(const Measurement& curve) const;
  /// Gives the curve most like this size, among those on one node or those on several, or null if there is none.
  [[nodiscard]] const Measurement* nearest(Size size, const std::vector<CollectiveOp>& ops) const;
  [[nodiscard]] GroupShape scaled_shape(const Measurement& curve, const Scaling& scaling) const;
  void fit_network(const Measurement& curve, Scaling& scaling) const;
  [[nodiscard]] std::shared_ptr<const Corrections> corrections_for(Pattern pattern, Size size,
                                                                   const Scaling& scaling) const;

  const Cluster& cluster_;
  const NodeGroup& group_;
  std::vector<const Measurement*> curves_;
  NodeGroup bench_;
  /// The group's NICs could not have carried the curves that state no rating.
  bool slower_nics_ = false;
};

}  // namespace gputwin::inline hardware
