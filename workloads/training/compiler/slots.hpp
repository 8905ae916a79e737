#pragma once

#include <array>
#include <string>
#include <string_view>

#include "workloads/model/unit.hpp"

/// These are the positions in `Worker::channels` after those that the units use.
namespace gputwin::inline workloads::slot {

inline constexpr int activations_in = 3;
inline constexpr int activations_out = 4;
inline constexpr int gradients_in = 5;
inline constexpr int gradients_out = 6;
inline constexpr int input = 7;
inline constexpr int tied_embeddings = 8;
inline constexpr int expert_weights = 9;
/// The later slots also carry weights: where pipelines are cut differently, a stage has several sets of partners.
inline constexpr int weights = 10;

/// Gives what a timeline calls the slot's lane.
inline std::string lane_name(int at) {
  constexpr auto names = std::to_array<std::string_view>(
      {"tensor-parallel", "context-parallel", "expert-parallel", "activations in", "activations out", "gradients in",
       "gradients out", "input", "tied embeddings", "data-parallel, experts", "data-parallel"});
  static_assert(names.size() == weights + 1);
  return at <= weights ? std::string(names.at(at)) : std::string(names.back()) + " " + std::to_string(at - weights + 1);
}

}  // namespace gputwin::inline workloads::slot
