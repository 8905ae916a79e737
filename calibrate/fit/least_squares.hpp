#pragma once

#include <functional>
#include <vector>

namespace gputwin::calibrate {

/// Finds the point whose errors are small and that lies near zero.
struct LeastSquares {
  /// By coordinate, its standard deviation before the data are seen.
  std::vector<double> spreads;
  /// Always as many.
  std::function<std::vector<double>(const std::vector<double>&)> errors_at;
  /// Errors beyond this count in proportion to their size, not to its square.
  double noise = 0.05;
  /// By error; 1 for each if empty.
  std::vector<double> weights;

  struct Solution {
    std::vector<double> point;
    double loss = 0;
    /// By coordinate, whether any error depends on it.
    std::vector<bool> informed;
  };

  /// Levenberg and Marquardt's method, reweighted for the robust loss.
  [[nodiscard]] Solution solve(const std::vector<double>& start) const;
};

}  // namespace gputwin::calibrate
