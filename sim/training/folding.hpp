#pragma once

#include <cstdint>
#include <vector>

#include "sim/engine/flow_network.hpp"
#include "workloads/training/program.hpp"

namespace gputwin::sim {

/// A hash of all that is known so far about a worker, a channel or a link.
using Fingerprint = std::uint64_t;

Fingerprint mixed(Fingerprint seed, std::uint64_t value);
Fingerprint mixed_real(Fingerprint seed, double value);

struct Partition {
  std::vector<int> class_of;
  /// Each class has its first member here.
  std::vector<int> representatives;

  [[nodiscard]] int classes() const { return static_cast<int>(representatives.size()); }
};

struct Folding {
  Partition workers;
  Partition channels;
  Partition links;
};

/// Finds the coarsest partition in which the members of a class have the same properties of their own, and the same
/// numbers of neighbours in every other class (colour refinement). By induction over time, such members then do the
/// same at every moment, max-min shares included, so one can be simulated for all. `network` has a route per channel.
Folding fold(const Program& program, const FlowNetwork& network, std::vector<Fingerprint> workers,
             std::vector<Fingerprint> channels);

/// Gives each worker, channel and link a class of its own.
Folding unfolded(const Program& program, const FlowNetwork& network);

/// Keeps a link for each class of links and a route for each class of channels, weighted by all that it stands for.
FlowNetwork folded_network(const FlowNetwork& network, const Folding& folding);

}  // namespace gputwin::sim
