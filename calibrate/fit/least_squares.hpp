#pragma once

#include <functional>
#include <vector>

namespace gputwin::calibrate {

/// Finds the point whose errors are small and that lies near zero.
struct LeastSquares {
  /// Each coordinate has this standard deviation before the data are seen.
  std::vector<double> spreads;
  /// It must always give the same number of errors.
  std::function<std::vector<double>(const std::vector<double>&)> errors_at;
  /// Errors beyond this count in proportion to their size, not to its square.
  double noise = 0.05;
  /// Each error has a weight, which is 1 if this is empty.
  std::vector<double> weights;

  struct Solution {
    std::vector<double> point;
    double loss = 0;
    /// Tells for each coordinate whether any error depends on it.
    std::vector<bool> informed;
  };

  /// Minimises sum(2 weight (sqrt(1 + (error / noise)^2) - 1)) + sum((point / spread)^2), a pseudo-Huber loss with a
  /// normal prior, by the Levenberg-Marquardt method.
  [[nodiscard]] Solution solve(const std::vector<double>& start) const;
};

}  // namespace gputwin::calibrate
