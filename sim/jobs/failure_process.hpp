#pragma once

#include <optional>
#include <vector>

#include "base/random.hpp"
#include "workloads/jobs/scheduling/policy.hpp"

namespace gputwin::sim {

/// Cards and nodes fail at constant rates, busy or not, so every policy meets the same failures.
class FailureProcess {
 public:
  struct Failure {
    Outage outage;
    bool whole_node = false;
    int cards = 1;

    [[nodiscard]] bool strikes(const Allocation& allocation) const;
  };

  FailureProcess(const Layout& layout, std::uint64_t seed, Seconds start);

  [[nodiscard]] Seconds next() const { return next_; }
  /// Takes the failure that is due at `next`. Gives nothing if it falls on what is being repaired.
  std::optional<Failure> take();

 private:
  void draw_next();

  const Layout& layout_;
  Failures failures_;
  Random random_;
  /// A card is known by its first slot.
  std::vector<GpuId> cards_;
  /// These count failures a second over the whole cluster, and together make one Poisson process.
  double card_rate_ = 0;
  double node_rate_ = 0;
  /// Each GPU and each node is back at its time here.
  std::vector<Seconds> gpu_repairs_;
  std::vector<Seconds> node_repairs_;
  Seconds next_;
};

}  // namespace gputwin::sim
