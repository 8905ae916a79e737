#pragma once

#include <algorithm>

#include "workloads/training/program.hpp"

namespace gputwin::inline workloads {

/// Sharded gradients are reduced in every backward pass, so every replica must join in for each microbatch.
constexpr bool shards_gradients_at(int zero) { return zero >= 2; }

/// How the plan and the framework store weights, and when replicas exchange them. The stages are those of ZeRO
/// (Rajbhandari et al. 2020).
struct Sharding {
  explicit Sharding(const Training& training)
      : Sharding(training, training.plan, training.plan.dp() * training.plan.cp) {}

  /// `copies` ranks hold each dense weight. `training.plan` is not read.
  Sharding(const Training& training, const PlanOptions& options, int copies)
      : dense_shards(copies),
        expert_shards(copies / options.ep),
        working(element_size(working_precision(training.precision))),
        stored(training.framework.casts_weights ? full : working),
        reduced(element_size(training.gradient_precision)),
        gradient(training.framework.accumulates_in_fp32 ? full : std::max(working, reduced)),
        optimizer(moment_size(training.optimizer) + (stored < full ? full : Bytes())),
        shards_optimizer(options.zero >= 1),
        shards_gradients(shards_gradients_at(options.zero)),
        shards_weights(options.zero == 3 || (options.zero == 2 && training.framework.casts_weights)),
        gathers_for_backward(options.zero == 3) {}

  [[nodiscard]] CollectiveOp reduction() const {
    return shards_optimizer ? CollectiveOp::reduce_scatter : CollectiveOp::all_reduce;
  }
  /// Gives the size of one weight as it is gathered.
  [[nodiscard]] Bytes gathered() const { return shards_weights ? working : stored; }
  [[nodiscard]] bool gathers_in(Phase phase) const {
    return phase == Phase::forward ? shards_weights : phase == Phase::backward && gathers_for_backward;
  }
  /// Each rank has then updated only its shard of weights that all of them keep whole.
  [[nodiscard]] bool gathers_after_update() const { return shards_optimizer && !shards_weights; }

  static constexpr Bytes full = element_size(Precision::fp32);

  int dense_shards;
  int expert_shards;
  /// These are the sizes of one weight as kernels use it and as it is stored, of its gradient as it is reduced and as
  /// it is kept, and of its optimizer state with any master copy.
  Bytes working;
  Bytes stored;
  Bytes reduced;
  Bytes gradient;
  Bytes optimizer;
  bool shards_optimizer;
  bool shards_gradients;
  /// Weights are then gathered in every forward pass.
  bool shards_weights;
  bool gathers_for_backward;
};

}  // namespace gputwin::inline workloads
