#include "viz/axis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/io/quantity_text.hpp"

namespace gputwin::viz {
namespace {

constexpr double day = 86400;

/// Gives the least of 1, 2 and 5 times a power of ten that is not below this.
double round_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

double time_step(double least) {
  constexpr auto clock_steps =
      std::to_array<double>({15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, day});
  if (least <= 10) return round_step(least);
  return least > day ? round_step(least / day) * day : *std::ranges::lower_bound(clock_steps, least);
}

/// Minutes and above are not decimal, so they serve only for whole steps.
std::pair<double, const char*> unit_for(double step, double largest) {
  if (step >= day) return {day, "d"};
  if (step >= 3600) return {3600, "h"};
  if (step >= 60) return {60, "min"};
  if (largest >= 1) return {1, "s"};
  return largest >= 1e-3 ? std::pair(1e-3, "ms") : std::pair(1e-6, "µs");
}

}  // namespace

std::vector<Tick> time_ticks(Period period, int most) {
  std::vector<Tick> ticks;
  if (!period.length().positive()) return ticks;
  const double step = time_step(period.length().value() / std::max(1, most));
  const auto [unit, symbol] = unit_for(step, std::max(std::abs(period.from.value()), std::abs(period.to.value())));
  const int decimals = std::max(0, static_cast<int>(std::ceil(-std::log10(step / unit) - 1e-9)));
  const double first = std::ceil(period.from.value() / step);
  for (int index = 0; index <= most && (first + index) * step <= period.to.value(); ++index) {
    const double time = (first + index) * step;
    ticks.push_back({time, fmt::format("{:.{}f} {}", time / unit, decimals, symbol)});
  }
  return ticks;
}

std::vector<Tick> number_ticks(double largest, int most) {
  if (!(largest > 1e-12)) largest = 1;
  const double step = round_step(largest / most);
  std::vector<Tick> ticks;
  for (int index = 0; (index - 1) * step < largest * (1 - 1e-9); ++index)
    ticks.push_back({index * step, step >= 1 ? grouped_text(index * step) : fmt::format("{:.4g}", index * step)});
  return ticks;
}

}  // namespace gputwin::viz
