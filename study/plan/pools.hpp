#pragma once

#include <vector>

#include "study/plan/estimate.hpp"

namespace gputwin::study {

/// GPUs of one type, in nodes that can stand in for each other.
struct GpuPool {
  /// In cluster order.
  std::vector<GpuId> gpus;
  /// Of this pool, in each of its nodes.
  int per_node = 1;
  int type = 0;
  /// The samples a second that its fastest GPU could train on with nothing but kernels to run.
  double rate = 0;
  /// A GPU's part of its node's.
  double price_per_hour = 0;

  [[nodiscard]] int size() const { return static_cast<int>(gpus.size()); }
  /// How many stages of this many GPUs it holds. A stage that fits in a node lies in one.
  [[nodiscard]] int stage_capacity(int width) const {
    return width > per_node ? size() / width : size() / per_node * (per_node / width);
  }
};

/// The GPUs that can train the model, fastest first, and what they could do at best.
struct Inventory {
  std::vector<GpuPool> pools;
  /// No plan has a shorter step: every GPU computes all the time at its best speed, and memory has no limit.
  Seconds ideal_step_time;
};

Inventory take_inventory(const Space& space, Estimator& estimator);

}  // namespace gputwin::study
