#include "real/device/numbers.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

namespace gputwin::real {
namespace {

static_assert(std::endian::native == std::endian::little);

/// A normal number is (-1)^sign x 1.mantissa x 2^(exponent - bias), as in IEEE 754. A change of format therefore shifts
/// the mantissa and adds the difference of the biases to the exponent.
struct Format {
  unsigned exponent_bits;
  unsigned mantissa_bits;

  [[nodiscard]] constexpr unsigned magnitude_bits() const { return exponent_bits + mantissa_bits; }
  [[nodiscard]] constexpr std::uint32_t magnitude_mask() const { return (1U << magnitude_bits()) - 1; }
  [[nodiscard]] constexpr std::uint32_t bias() const { return (1U << (exponent_bits - 1)) - 1; }
};

constexpr Format single{8, 23};

constexpr Format format_of(Precision precision) {
  if (precision == Precision::fp8) return {4, 3};
  if (precision == Precision::fp16) return {5, 10};
  return precision == Precision::bf16 ? Format{8, 7} : single;
}

}  // namespace

void store_number(float value, Precision precision, std::byte* to) {
  const Format format = format_of(precision);
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t cut = (bits & single.magnitude_mask()) >> (single.mantissa_bits - format.mantissa_bits);
  const std::uint32_t rebias = (single.bias() - format.bias()) << format.mantissa_bits;
  const bool normal = cut >= rebias + (1U << format.mantissa_bits);
  const std::uint32_t narrow = ((bits >> single.magnitude_bits()) << format.magnitude_bits()) |
                               (normal ? std::min(cut - rebias, format.magnitude_mask()) : 0);
  std::memcpy(to, &narrow, width_of(precision));
}

float load_number(const std::byte* from, Precision precision) {
  const Format format = format_of(precision);
  std::uint32_t narrow = 0;
  std::memcpy(&narrow, from, width_of(precision));
  const std::uint32_t magnitude = narrow & format.magnitude_mask();
  if (magnitude >> format.mantissa_bits == 0) return 0;
  const std::uint32_t rebias = (single.bias() - format.bias()) << format.mantissa_bits;
  return std::bit_cast<float>(((narrow >> format.magnitude_bits()) << single.magnitude_bits()) |
                              ((magnitude + rebias) << (single.mantissa_bits - format.mantissa_bits)));
}

std::vector<std::byte> encoded(std::span<const float> values, Precision precision) {
  std::vector<std::byte> bytes(values.size() * width_of(precision));
  for (std::size_t i = 0; i < values.size(); ++i) store_number(values[i], precision, &bytes[i * width_of(precision)]);
  return bytes;
}

std::vector<float> decoded(std::span<const std::byte> bytes, Precision precision) {
  std::vector<float> values(bytes.size() / width_of(precision));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = load_number(&bytes[i * width_of(precision)], precision);
  return values;
}

}  // namespace gputwin::real
