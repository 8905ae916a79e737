#pragma once

#include <string>

#include "hardware/constants.hpp"

namespace gputwin::inline hardware {

/// The habits of a training framework.
struct Framework {
  std::string name;
  std::string description;
  /// Defaults of the plan.
  int zero = 0;
  bool overlap_dp = false;
  /// Reduces gradients in fp32 unless told otherwise.
  bool reduces_in_fp32 = false;
  /// Does so only when it trains in bf16, whose few digits lose small gradients in a sum.
  bool reduces_bf16_in_fp32 = false;
  /// Keeps gradients in fp32 between microbatches.
  bool accumulates_in_fp32 = false;
  /// Keeps fp32 weights and casts them on use, in place of 16-bit weights with an fp32 master copy.
  bool casts_weights = false;
  /// The weight-gradient GEMM adds to the gradient itself, with no further kernel.
  bool fuses_accumulation = false;
  /// Runs a tensor-parallel collective of the backward pass beside the weight-gradient GEMM.
  bool overlaps_backward_tp = false;
  /// Gathers the weights that ZeRO 1 updated beside the next step's first forward pass.
  bool overlaps_weight_gather = false;
  /// Sends between interleaved stages beside compute.
  bool overlaps_sends = false;
  /// A stage finishes its send or receive before it posts the other.
  bool exchanges_in_turn = false;
  /// Has one kernel to scale, mask and normalise the scores of standard attention.
  bool fuses_softmax = false;
  /// Uses attention kernels written for each GPU generation.
  bool vendor_attention = false;
  /// Calls PyTorch's scaled_dot_product_attention, which has a memory-efficient kernel where flash attention is absent.
  bool efficient_attention = false;
  /// Gradients are reduced once this much is ready.
  Bytes bucket;
  FrameworkConstants constants;
};

}  // namespace gputwin::inline hardware
