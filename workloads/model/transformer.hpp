#pragma once

#include "workloads/model/block.hpp"
#include "workloads/model/ends.hpp"

namespace gputwin::inline workloads {

/// Its units are the embedding, each block and the head. model.hpp explains the members that it shares with a list.
struct Transformer : Trunk {
  Embedding embedding;
  BlockList blocks;
  OutputHead head;
  /// The model trains on sequences of this length by default. It is 0 when that is unknown.
  int context = 0;

  [[nodiscard]] bool ties_output() const { return head.tied_parameters(*this) > 0; }

  static constexpr int units_at_each_end = 1;
  [[nodiscard]] int layer_count() const { return blocks.size(); }
  [[nodiscard]] double parameters() const;
  [[nodiscard]] Flops training_flops(int sequence_length, int lora_rank) const;
  [[nodiscard]] int unit_kind(int unit) const;
  [[nodiscard]] UnitWork unit_work(int unit, const PassShape& pass) const;
  [[nodiscard]] double unit_input_width(int /*unit*/) const { return hidden; }
};

}  // namespace gputwin::inline workloads
