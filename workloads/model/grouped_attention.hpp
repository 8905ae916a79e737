#pragma once

#include <cmath>
#include <string>

#include "workloads/model/trunk.hpp"

namespace gputwin::inline workloads {

/// Groups of query heads share keys and values (Ainslie et al. 2023). Multi-head attention has groups of one.
struct GroupedAttention {
  int heads = 1;
  int kv_heads = 1;
  int head_dim = 1;
  /// A query sees at most this many keys. A window of 0 is the whole sequence.
  int window = 0;
  /// This share of the model's blocks ignores the window. Their places are unknown, so each block does the mean work.
  double full_share = 0;

  bool operator==(const GroupedAttention&) const = default;

  [[nodiscard]] int full_blocks_among(int blocks) const { return static_cast<int>(std::lround(full_share * blocks)); }

  [[nodiscard]] ParameterCounts parameters(const Trunk& trunk) const;
  [[nodiscard]] ForwardFlops flops(const Trunk& trunk, double tokens, int sequence_length) const;
  void record(const Trunk& trunk, Tape& tape) const;
  [[nodiscard]] std::string indivisible_by(int tp) const;
};

}  // namespace gputwin::inline workloads
