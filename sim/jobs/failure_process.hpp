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
  /// The one that is due at `next`; nothing if it falls on what is being repaired.
  std::optional<Failure> take();

 private:
  void draw_next();

  const Layout& layout_;
  Failures failures_;
  Random random_;
  /// The first slot of each.
  std::vector<GpuId> cards_;
  /// Failures a second.
  double card_rate_ = 0;
  double node_rate_ = 0;
  /// By GPU and by node, when it is back.
  std::vector<Seconds> gpu_repairs_;
  std::vector<Seconds> node_repairs_;
  Seconds next_;
};

}  // namespace gputwin::sim
