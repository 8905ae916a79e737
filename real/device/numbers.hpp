#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "hardware/gpu.hpp"

namespace gputwin::real {

constexpr std::size_t width_of(Precision precision) {
  return static_cast<std::size_t>(element_size(precision).value());
}

/// These convert between the host's floats and a device's numbers, of which fp8 is E4M3. Narrowing cuts towards zero,
/// and flushes what is too small to be a normal number.
void store_number(float value, Precision precision, std::byte* to);
float load_number(const std::byte* from, Precision precision);

std::vector<std::byte> encoded(std::span<const float> values, Precision precision);
std::vector<float> decoded(std::span<const std::byte> bytes, Precision precision);

}  // namespace gputwin::real
