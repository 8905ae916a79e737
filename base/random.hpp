#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <utility>
#include <vector>

namespace gputwin::inline base {

/// Each use of chance draws from a stream of its own, so that changing one leaves the others as they were.
enum class Chance : std::uint8_t { jobs, slowdowns, drift, measurement, failures, placement, policy };

/// This is SplitMix64's scrambler: every bit of the result depends on every bit of the argument.
constexpr std::uint64_t scrambled(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

/// These draws are the same with every standard library, whose own distributions are not.
class Random {
 public:
  Random(std::uint64_t seed, Chance use) : state_(scrambled(scrambled(seed + 1) + static_cast<std::uint64_t>(use))) {}

  /// Draws from 0 up to, but not including, 1.
  double uniform() {
    state_ += 0x9e3779b97f4a7c15U;
    return std::ldexp(static_cast<double>(scrambled(state_) >> 11U), -53);
  }
  std::size_t below(std::size_t count) { return static_cast<std::size_t>(uniform() * static_cast<double>(count)); }
  /// The mean is 1.
  double exponential() { return -std::log1p(-uniform()); }
  /// Uses the Box-Muller transform.
  double normal() {
    const double radius = std::sqrt(2 * exponential());
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }
  template <class T>
  void shuffle(std::vector<T>& items) {
    for (std::size_t left = items.size(); left > 1; --left) std::swap(items[left - 1], items[below(left)]);
  }

 private:
  std::uint64_t state_;
};

}  // namespace gputwin::inline base
