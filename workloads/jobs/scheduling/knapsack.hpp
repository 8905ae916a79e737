#pragma once

#include <vector>

namespace gputwin::inline workloads {

/// An option serves an item with so much of one sack, for so much gain.
struct KnapsackOption {
  int sack = 0;
  int size = 1;
  double gain = 0;
};

/// Solves the multiple-choice knapsack problem: it takes at most one option for each item, within every sack's
/// capacity, for the largest gain. Gives the position of each item's option, or -1. It is exact where the capacities
/// are small; otherwise the linear relaxation is rounded, which loses at most one item for each sack.
std::vector<int> choose_options(const std::vector<std::vector<KnapsackOption>>& items, std::vector<int> capacities);

}  // namespace gputwin::inline workloads
