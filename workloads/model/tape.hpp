#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "workloads/model/unit.hpp"

namespace gputwin::inline workloads {

/// Tensor-parallel ranks split a linear layer by its outputs, by its inputs, or not at all.
enum class Split : std::uint8_t { columns, rows, none };

struct Linear {
  std::string_view name;
  /// The sides are the tokens, outputs and inputs of one rank.
  GemmShape shape;
  Split split = Split::none;
  /// The ranks gather this tensor before the layer, or reduce it afterwards.
  Bytes exchanged;
  /// The layer stays in the working precision when the large GEMMs run in fp8.
  bool precise = false;
  /// The layer takes an adapter under LoRA.
  bool adapted = false;
};

/// Records a forward pass and derives the backward one, with the collectives that tensor parallelism adds to each
/// (Shoeybi et al. 2019, section 3; with sequence parallelism, Korthikanti et al. 2022, section 4.2.2).
class Tape {
 public:
  explicit Tape(const PassShape& pass) : pass_(pass) {}

  [[nodiscard]] const PassShape& pass() const { return pass_; }

  /// Adds one step of the forward pass. Its `backward` runs before those of the earlier steps.
  void add(const Ops& forward, Ops backward);
  /// Adds a memory-bound kernel. Its backward pass reads two tensors to write one, so it moves half as much again.
  void elementwise(std::string_view name, Bytes traffic, int launches = 1);
  void linear(const Linear& layer);
  /// Sums a tensor over the tensor-parallel ranks, and leaves it split if the pass is sequence-parallel.
  void reduce(Bytes tensor);
  /// Gives back kernels for the backward pass, or sets them aside and gives none if weight gradients are deferred.
  [[nodiscard]] Ops defer_or_return(Ops weight_gradients);
  /// Runs all that is recorded so far again at the start of the backward pass.
  void recompute_forward();

  void keep(Bytes activations) { work_.kept += activations; }
  void use_buffer(Bytes tensor) { work_.buffers += tensor; }

  /// The weights are left for the unit to fill in.
  [[nodiscard]] UnitWork finish() && { return std::move(work_); }

 private:
  /// `weights` are the kernels of the weight gradient, unless those are deferred.
  void column_linear(const Linear& layer, const Ops& weights);
  void row_linear(const Linear& layer, const Ops& weights);
  [[nodiscard]] Precision precision_of(const Linear& layer) const;
  [[nodiscard]] Start gather_for(const Linear& layer) const;
  [[nodiscard]] Ops product(const Linear& layer) const;
  [[nodiscard]] Ops input_gradient(const Linear& layer) const;
  [[nodiscard]] Ops weight_gradient(const Linear& layer) const;

  PassShape pass_;
  UnitWork work_;
};

/// Gives a transfer that nothing overlaps.
Ops blocking(const Start& transfer);
/// Gives a transfer that runs beside `work`.
Ops beside(const Start& transfer, Ops work);
Ops joined(Ops first, const Ops& second);

}  // namespace gputwin::inline workloads
