#include "study/plan/apportion.hpp"

#include <algorithm>
#include <cstdint>

namespace gputwin::study {
namespace {

int units_within(const Taker& taker, double load) {
  const double room = (load - taker.base) / std::max(taker.each, std::numeric_limits<double>::min());
  return static_cast<int>(std::clamp<double>(room, taker.least, taker.most));
}

std::int64_t all_units_within(std::span<const Taker> takers, double load) {
  std::int64_t units = 0;
  for (const Taker& taker : takers) units += std::int64_t{taker.count} * units_within(taker, load);
  return units;
}

}  // namespace

std::optional<std::vector<Portion>> apportion(std::span<const Taker> takers, int total) {
  double low = std::numeric_limits<double>::max();
  double high = std::numeric_limits<double>::lowest();
  for (const Taker& taker : takers) {
    if (taker.most < taker.least) return std::nullopt;
    low = std::min(low, taker.base);
    high = std::max(high, taker.base + taker.each * (total + 1.0));
  }
  std::int64_t left = total - all_units_within(takers, low);
  if (left < 0) return std::nullopt;
  // Bisection hands out all but the last few units.
  for (int halving = 0; halving < 50 && left > std::ssize(takers); ++halving) {
    const double middle = (low + high) / 2;
    const std::int64_t rest = total - all_units_within(takers, middle);
    (rest < 0 ? high : low) = middle;
    if (rest >= 0) left = rest;
  }
  std::vector<Portion> portions;
  portions.reserve(takers.size());
  for (const Taker& taker : takers) portions.push_back({units_within(taker, low)});
  while (left > 0) {
    std::size_t lightest = takers.size();
    double least_load = std::numeric_limits<double>::infinity();
    for (std::size_t i = 0; i < takers.size(); ++i) {
      const double load = takers[i].base + takers[i].each * (portions[i].units + 1.0);
      if (portions[i].units >= takers[i].most || load >= least_load) continue;
      lightest = i;
      least_load = load;
    }
    if (lightest == takers.size()) return std::nullopt;
    if (left < takers[lightest].count) {
      portions[lightest].extra = static_cast<int>(left);
      break;
    }
    ++portions[lightest].units;
    left -= takers[lightest].count;
  }
  return portions;
}

}  // namespace gputwin::study
