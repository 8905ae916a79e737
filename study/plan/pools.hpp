#pragma once

#include <vector>

#include "study/plan/estimate.hpp"

namespace gputwin::study {

/// A pool holds GPUs of one type, in nodes that can stand in for each other.
struct GpuPool {
  /// They are in cluster order.
  std::vector<GpuId> gpus;
  /// Each of the pool's nodes has this many of its GPUs.
  int per_node = 1;
  int type = 0;
  /// The pool's fastest GPU could train on this many samples a second, with nothing but kernels to run.
  double rate = 0;
  /// This is one GPU's part of its node's price.
  double price_per_hour = 0;

  [[nodiscard]] int size() const { return static_cast<int>(gpus.size()); }
  /// Counts the stages of `width` GPUs that the pool holds. A stage that fits in a node lies in one.
  [[nodiscard]] int stage_capacity(int width) const {
    return width > per_node ? size() / width : size() / per_node * (per_node / width);
  }
};

/// The inventory lists the GPUs that can train the model, fastest first, and what they could do at best.
struct Inventory {
  std::vector<GpuPool> pools;
  /// No plan has a shorter step: every GPU computes all the time at its best speed, and memory has no limit.
  Seconds ideal_step_time;
};

Inventory take_inventory(const Space& space, Estimator& estimator);

}  // namespace gputwin::study
