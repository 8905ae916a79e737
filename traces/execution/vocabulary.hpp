#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "workloads/replay/replay.hpp"

namespace gputwin::traces {

/// Only a damaged trace has more.
inline constexpr Bytes largest_transfer(1e15);

inline constexpr std::string_view unnamed_groups =
    "a collective that names no process group is over all ranks; a newer PyTorch records the groups";

// What the names in traces mean. The lists come from the kernels of cuBLAS, cuDNN, CUTLASS, NCCL, DeepEP and PyTorch.

/// An operation of a GPU with its name, its kind and its precision.
TracedOp gpu_op_named(std::string_view name);
/// Takes PyTorch's names, such as `nccl:_all_gather_base` and `allreduce`. Sends and receives give nothing.
std::optional<CollectiveOp> collective_named(std::string_view name);
/// Takes C++'s names and PyTorch's, such as `long int`, `c10::BFloat16` and `Float`.
std::optional<Bytes> element_named(std::string_view name);

/// The position of `item` in `items`, to which it is added if need be.
template <class Item>
int position_among(std::vector<Item>& items, const Item& item) {
  for (int position = 0; position < std::ssize(items); ++position) {
    if (items[position] == item) return position;
  }
  items.push_back(item);
  return static_cast<int>(items.size()) - 1;
}

}  // namespace gputwin::traces
