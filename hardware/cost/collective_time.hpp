#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "hardware/collective.hpp"
#include "hardware/cost/measured_curve.hpp"

namespace gputwin::inline hardware {

/// What measurements add to the model of one group.
struct Corrections {
  std::map<CollectiveOp, Correction> benchmark;
  /// The same without the benchmark's launch floor.
  std::map<CollectiveOp, Correction> training;
  /// Under the collectives that were not measured, in a benchmark.
  Seconds launch_floor;
};

/// Measured over rated speed.
struct LinkFactors {
  double nvlink = 1;
  double pcie = 1;
  double network = 1;
};

/// What the time of a collective depends on: the size of its group, and the links that join it.
struct GroupShape {
  int ranks = 1;
  int nodes = 1;
  /// A mixed group has the type with the slowest NVLink here, and then the others. The slowest sets the time.
  const GpuType* gpu = nullptr;
  std::vector<const GpuType*> other_gpus;
  bool crosses_tcp = false;
  /// Each constant is the worst among the kinds of network that it crosses.
  NetworkConstants network;
  /// Of a slow link between node groups, for each time that a ring crosses it.
  Seconds link_latency;
  int link_crossings = 0;
  bool crosses_pcie = false;
  bool reduces_in_switch = false;
  /// The bytes per second that one edge of the pattern can carry, with no other traffic about.
  Bandwidth node_rate = Bandwidth::unlimited();
  Bandwidth network_rate = Bandwidth::unlimited();
  /// `node_rate` is the lesser of these.
  Bandwidth nvlink_rate = Bandwidth::unlimited();
  Bandwidth pcie_rate = Bandwidth::unlimited();
  /// `network_rate` is the lesser of these: of the NICs and hosts, and of the spine and the links between groups.
  Bandwidth port_rate = Bandwidth::unlimited();
  Bandwidth trunk_rate = Bandwidth::unlimited();
  /// The share of `network_rate` that is left in training, where flows collide in the switches.
  double loaded_share = 1;
  std::shared_ptr<const Corrections> corrections;

  [[nodiscard]] std::vector<const GpuType*> gpus() const;
  void speed_up(const LinkFactors& factors);
};

struct CollectiveCost {
  Algorithm algorithm = Algorithm::ring;
  Protocol protocol = Protocol::simple;
  Seconds latency;
  /// Moving the data, with no other traffic about.
  Seconds transfer;
  /// The bytes on one edge of the pattern.
  Bytes edge_bytes;
  /// What it takes of a link that others use too. This is the least that any of its algorithms takes, so that it does
  /// not jump where a slower link changes the choice.
  Bytes link_bytes;

  [[nodiscard]] Seconds alone() const { return latency + transfer; }
};

/// The fastest of the algorithms and protocols that NCCL would consider, or of the protocols of `forced`.
CollectiveCost collective_cost(CollectiveOp op, Bytes bytes, const GroupShape& group,
                               std::optional<Algorithm> forced = std::nullopt);

/// The same in a training step, where ranks arrive late and the GPU has other work.
CollectiveCost training_collective_cost(CollectiveOp op, Bytes bytes, const GroupShape& group,
                                        const FrameworkConstants& framework);

}  // namespace gputwin::inline hardware
