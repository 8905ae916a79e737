#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "workloads/replay/replay.hpp"

namespace gputwin::traces {

/// Only a damaged trace has more.
inline constexpr Bytes largest_transfer(1e15);

// These say what the names in traces mean. They know the kernels of cuBLAS, cuDNN, CUTLASS, NCCL, DeepEP and PyTorch.

/// Gives an operation of a GPU with its name, its kind and its precision.
TracedOp gpu_op_named(std::string_view name);
/// Takes PyTorch's names, such as `nccl:_all_gather_base` and `allreduce`. Sends and receives give nothing.
std::optional<CollectiveOp> collective_named(std::string_view name);
/// Takes C++'s names and PyTorch's, such as `long int`, `c10::BFloat16` and `Float`.
std::optional<Bytes> element_named(std::string_view name);

/// Adds `item` unless `items` has it, and gives its position.
template <class Item>
int add_once(std::vector<Item>& items, const Item& item) {
  const auto position = static_cast<int>(std::ranges::find(items, item) - items.begin());
  if (position == std::ssize(items)) items.push_back(item);
  return position;
}

}  // namespace gputwin::traces
