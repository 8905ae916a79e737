#include "workloads/model/transformer.hpp"

namespace gputwin::inline workloads {

double Transformer::parameters() const {
  double total = embedding.parameters(*this) + head.parameters(*this);
  for (const auto& [block, count] : blocks.kinds()) {
    const ParameterCounts each = block.parameters(*this);
    total += count * (each.dense + each.experts);
  }
  return total;
}

Flops Transformer::training_flops(int sequence_length, int lora_rank) const {
  ForwardFlops per_token{.weights = head.flops(*this)};
  for (const auto& [block, count] : blocks.kinds()) {
    // One token costs as much in `count` blocks as `count` tokens do in one.
    const ForwardFlops of_kind = block.flops(*this, count, sequence_length);
    per_token.weights += of_kind.weights;
    per_token.mixing += of_kind.mixing;
  }
  // The backward pass repeats a product for each of its two operands (Chowdhery et al. 2022, appendix B), but frozen
  // weights need no gradient.
  const double weight_passes = lora_rank > 0 ? 2 : 3;
  return sequence_length * (weight_passes * per_token.weights + 3 * per_token.mixing);
}

int Transformer::unit_kind(int unit) const {
  if (unit == 0) return 0;
  return 1 + (unit <= blocks.size() ? blocks.kind_of(unit - 1) : static_cast<int>(blocks.kinds().size()));
}

UnitWork Transformer::unit_work(int unit, const PassShape& pass) const {
  if (unit == 0) return embedding.work(*this, pass);
  return unit <= blocks.size() ? blocks[unit - 1].work(*this, pass) : head.work(*this, pass);
}

}  // namespace gputwin::inline workloads
