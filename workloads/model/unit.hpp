#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "hardware/collective.hpp"
#include "hardware/cost/kernel.hpp"

namespace gputwin::inline workloads {

// A unit is what a stage holds whole: the embedding, a block or the head of a transformer, or one layer of a list.
// It is given a `PassShape`, and answers with its `UnitWork`.

/// These are the channels that a unit uses, as positions in `Worker::channels`.
namespace slot {
inline constexpr int tensor = 0;
inline constexpr int context = 1;
inline constexpr int expert = 2;
}  // namespace slot

/// Asks for the next transfer of a channel and goes on.
struct Start {
  int slot = 0;
  CollectiveOp op = CollectiveOp::send_recv;
  /// The size is counted as in the size column of nccl-tests.
  Bytes bytes;
  /// The receiver has room for this send, so it begins as soon as the sender starts it.
  bool buffered = false;

  bool operator==(const Start&) const = default;
};

/// Blocks until a channel has done what this worker started on it, but for the latest `pending` transfers.
struct Wait {
  int slot = 0;
  int pending = 0;

  bool operator==(const Wait&) const = default;
};

using Op = std::variant<Kernel, Start, Wait>;
using Ops = std::vector<Op>;

enum class Recompute : std::uint8_t { none, selective, full };
inline constexpr auto recompute_names = std::to_array<std::string_view>({"none", "selective", "full"});
constexpr const auto& names_of(Recompute /*kind*/) { return recompute_names; }

enum class LayerPart : std::uint8_t { embedding, block, head };
inline constexpr auto layer_part_names = std::to_array<std::string_view>({"embedding", "block", "head"});
constexpr const auto& names_of(LayerPart /*kind*/) { return layer_part_names; }

/// This is all that a unit knows of the microbatch, and of the ranks and the software that run it.
struct PassShape {
  /// For a layer list, each sample is a sequence of length 1.
  int sequences = 1;
  int sequence_length = 1;
  int tp = 1;
  int cp = 1;
  int ep = 1;
  bool sequence_parallel = false;
  Precision precision = Precision::bf16;
  /// Attention runs as one kernel, which keeps no scores.
  bool fused_attention = true;
  bool fused_softmax = false;
  /// Tensor-parallel collectives run beside their GEMMs: all of them, or those before a column layer's gradients.
  bool overlap_tp = false;
  bool overlap_backward_tp = false;
  Recompute recompute = Recompute::none;
  /// The schedule runs the weight gradients as a pass of their own.
  bool defers_weight_gradients = false;
  /// A rank of 0 trains every weight.
  int lora_rank = 0;

  /// Gives the tokens of one context-parallel rank.
  [[nodiscard]] double tokens() const { return 1.0 * sequences * sequence_length / cp; }
  [[nodiscard]] Precision working() const { return working_precision(precision); }
  [[nodiscard]] Bytes element() const { return element_size(working()); }
  /// Gives the size of a tensor with `width` numbers for each token.
  [[nodiscard]] Bytes tensor(double width) const { return element() * tokens() * width; }
  /// A tensor that feeds a large GEMM is kept in that GEMM's precision.
  [[nodiscard]] Bytes as_gemm_input(Bytes size) const { return size * (element_size(precision) / element()); }
  /// LoRA freezes the model's own weights.
  [[nodiscard]] double trained(double weights) const { return lora_rank > 0 ? 0 : weights; }
};

/// Weights are counted over all the ranks that share the unit.
struct Weights {
  double count = 0;
  double trained = 0;
};

/// One GPU does and keeps this for one unit and one microbatch.
struct UnitWork {
  /// A layer of a list is no part of a transformer.
  std::optional<LayerPart> part;
  Ops forward;
  /// The backward pass includes recomputation, and the weight gradients unless they are deferred.
  Ops backward;
  Ops weight_gradient;
  bool recomputes_forward = false;
  Weights dense;
  Weights experts;
  /// The unit also uses these weights of the embedding, so it needs a copy when the two lie on different stages.
  Weights tied;
  /// These activations live from the forward pass until the backward one.
  Bytes kept;
  Bytes logits;
  /// These tensors live only while the unit runs.
  Bytes buffers;
};

}  // namespace gputwin::inline workloads
