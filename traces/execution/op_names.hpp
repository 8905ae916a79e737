#pragma once

#include <optional>
#include <string>
#include <string_view>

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
  for (int position = 0; position < std::ssize(items); ++position) {
    if (items[position] == item) return position;
  }
  items.push_back(item);
  return static_cast<int>(items.size()) - 1;
}

}  // namespace gputwin::traces
