#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace gputwin::inline base {

/// There must be at least one value.
inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// Gives the standard error of the median over the median, from the median distance to it, which outliers do not move.
inline double error_of_median(std::vector<double> values) {
  // For normal values, sigma is 1.4826 median distances, and the median's error is 1.2533 sigma / sqrt(n).
  constexpr double error_per_distance = 1.4826 * 1.2533;
  const double middle = median(values);
  for (double& value : values) value = std::abs(value - middle);
  return middle > 0 ? error_per_distance * median(values) / middle / std::sqrt(values.size()) : 0;
}

}  // namespace gputwin::inline base
