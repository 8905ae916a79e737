#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hardware/cluster.hpp"

namespace gputwin::inline hardware {

/// Within a group, each sends to the next, each to all, the first to the second, or storage to each.
enum class Pattern : std::uint8_t { ring, all_to_all, pairs, storage };

/// These groups of GPUs are of one size, and make the same transfer side by side.
struct GpuGroups {
  Pattern pattern = Pattern::ring;
  int size = 1;
  std::vector<GpuId> gpus;

  [[nodiscard]] int count() const { return static_cast<int>(gpus.size()) / size; }
  [[nodiscard]] std::span<const GpuId> group(int index) const {
    return std::span(gpus).subspan(static_cast<std::size_t>(index) * size, size);
  }
};

}  // namespace gputwin::inline hardware
