#pragma once

#include <cstddef>
#include <cstdint>

#include "real/device/device.hpp"

namespace gputwin::real {

/// Kernels and transfers work in this memory. One half holds random numbers and is only read, so values never
/// drift; the other takes the results. Each use moves on through them, so that no cache holds an operand by luck.
class Workspace {
 public:
  struct Sizes {
    std::size_t inputs = Device::alignment;
    std::size_t outputs = Device::alignment;
    /// The tile of attention scores stays in one place.
    std::size_t scores = 0;

    void cover(const Sizes& other);
    [[nodiscard]] Bytes total() const { return Bytes(static_cast<double>(inputs + outputs + scores)); }
  };

  /// Refuses, before it allocates, sizes beyond `available`.
  Workspace(Device& device, const Sizes& sizes, Bytes available);

  /// This also touches every page of the outputs.
  void randomize(Precision precision, std::uint64_t seed);
  std::byte* input(std::size_t bytes) { return inputs_.next(bytes); }
  std::byte* output(std::size_t bytes) { return outputs_.next(bytes); }
  [[nodiscard]] std::byte* scores() const { return scores_; }
  [[nodiscard]] Bytes size() const { return sizes_.total(); }

 private:
  struct Region {
    std::byte* start = nullptr;
    std::size_t size = 0;
    std::size_t used = 0;

    std::byte* next(std::size_t bytes);
  };

  Device& device_;
  Sizes sizes_;
  Memory memory_;
  Region inputs_;
  Region outputs_;
  std::byte* scores_ = nullptr;
};

constexpr std::size_t rounded_up(std::size_t size, std::size_t step) { return (size + step - 1) / step * step; }
constexpr std::size_t aligned(std::size_t bytes) { return rounded_up(bytes, Device::alignment); }

}  // namespace gputwin::real
