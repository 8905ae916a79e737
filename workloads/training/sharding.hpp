#pragma once

#include "workloads/training/training.hpp"

namespace gputwin::inline workloads {

/// How the plan and the framework store weights, and when replicas exchange them.
struct Sharding {
  explicit Sharding(const Training& training)
      : dense_shards(training.plan.dp() * training.plan.cp),
        expert_shards(dense_shards / training.plan.ep),
        working(element_size(working_precision(training.precision))),
        stored(training.framework.casts_weights ? full : working),
        reduced(element_size(training.gradient_precision)),
        gradient(training.framework.accumulates_in_fp32 ? full : std::max(working, reduced)),
        optimizer(moment_size(training.optimizer) + (stored < full ? full : Bytes())),
        shards_optimizer(training.plan.zero >= 1),
        shards_gradients(training.plan.zero >= 2),
        shards_weights(training.plan.zero == 3 || (training.plan.zero == 2 && training.framework.casts_weights)),
        gathers_for_backward(training.plan.zero == 3) {}

  static constexpr Bytes full = element_size(Precision::fp32);

  int dense_shards;
  int expert_shards;
  /// The size of one weight as kernels use it and as it is stored, of its gradient as it is reduced and as it is kept,
  /// and of its optimizer state with any master copy.
  Bytes working;
  Bytes stored;
  Bytes reduced;
  Bytes gradient;
  Bytes optimizer;
  bool shards_optimizer;
  /// Gradients are then reduced in every backward pass.
  bool shards_gradients;
  /// Weights are then gathered in every forward pass.
  bool shards_weights;
  bool gathers_for_backward;
};

}  // namespace gputwin::inline workloads
