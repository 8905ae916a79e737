#pragma once

#include <string_view>
#include <vector>

#include "workloads/training/compiler/units.hpp"

namespace gputwin::inline workloads {

/// How a linear layer is split among tensor-parallel ranks: by outputs, by inputs, or not at all.
enum class Split : std::uint8_t { columns, rows, none };

struct Linear {
  std::string_view name;
  /// On one rank: tokens, outputs, inputs.
  GemmShape shape;
  Split split = Split::none;
  /// The tensor that the ranks gather before it, or reduce after it.
  Bytes exchanged;
  Precision precision = Precision::bf16;
  /// Takes an adapter under LoRA.
  bool adapted = false;
};

/// Records a forward pass and derives the backward one, with the collectives that tensor parallelism adds to each.
class Tape {
 public:
  Tape(const Training& training, int tp) : training_(training), tp_(tp) {}

  /// `recomputed` operations run again at the start of their own backward step.
  void add(std::vector<Op> forward, std::vector<Op> backward, bool recomputed = false);
  /// A memory-bound kernel, whose backward pass moves half as much again.
  void elementwise(std::string_view name, Bytes traffic, int launches = 1);
  void linear(const Linear& layer);
  /// Sums a tensor over the tensor-parallel ranks, and leaves it split if the plan is sequence-parallel.
  void reduce(Bytes tensor);

  /// Fills in the operations of `work`, whose `recomputes_forward` is already set.
  void finish(UnitWork& work) const;

 private:
  void column_linear(const Linear& layer);
  void row_linear(const Linear& layer);
  [[nodiscard]] std::vector<Op> product(const Linear& layer) const;
  [[nodiscard]] std::vector<Op> input_gradient(const Linear& layer) const;
  /// Empty when the schedule runs weight gradients as a pass of their own; they are then kept for it.
  [[nodiscard]] std::vector<Op> weight_gradient(const Linear& layer);

  const Training& training_;
  int tp_;
  std::vector<Op> forward_;
  std::vector<Op> backward_;
  std::vector<Op> deferred_;
};

/// A transfer that nothing overlaps.
std::vector<Op> blocking(const Start& transfer);
/// A transfer that runs beside `work`.
std::vector<Op> beside(const Start& transfer, std::vector<Op> work);
std::vector<Op> joined(std::vector<Op> first, const std::vector<Op>& second);

}  // namespace gputwin::inline workloads
