#pragma once

#include <algorithm>
#include <functional>
#include <string_view>
#include <vector>

#include "hardware/profile.hpp"

namespace gputwin::calibrate {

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

/// Keeps four significant digits, which is more than any measurement bears.
double rounded(double value);

template <class Constants>
std::size_t index_of(std::string_view name) {
  const auto constants = constants_of(Constants{});
  return std::ranges::find(constants, name, &Constant<Constants>::name) - constants.begin();
}

/// Rounds the value into the constant's range, puts it into the entry, and gives it.
template <class Constants>
double keep_constant(Profile::Entry& entry, std::string_view name, double value) {
  const std::size_t index = index_of<Constants>(name);
  const auto& constant = constants_of(Constants{})[index];
  const double kept = std::clamp(rounded(value), constant.least, constant.most);
  entry.set(index, kept);
  return kept;
}

/// A fit may move these values. Each starts from what it holds now, and stays within its range.
class Unknowns {
 public:
  /// `spread` is the standard deviation of its logarithm. Both `constants` and `entry` must outlive the fit.
  template <class Constants>
  void add(Constants& constants, std::string_view name, double spread, Profile::Entry& entry) {
    const std::size_t index = index_of<Constants>(name);
    const Constant<Constants>& constant = constants_of(constants)[index];
    all_.push_back({.start = constant.value_in(constants),
                    .least = constant.least,
                    .most = constant.most,
                    .spread = spread,
                    .set = [&](double value) { constant.set_in(constants, value); },
                    .keep = [&entry, index](double value) { entry.set(index, value); }});
  }
  /// Adds a value that the data need and the profile does not keep.
  void add(double start, double spread, std::function<void(double)> set);

  /// Fits from each start, which is a list of logarithms of factors on the first unknowns. Leaves the best values in
  /// place, and writes those that the errors depend on to their entries.
  void fit(const std::function<std::vector<double>()>& errors, double noise, std::vector<double> weights = {},
           const std::vector<std::vector<double>>& starts = {{}}) const;

 private:
  struct Unknown {
    double start = 0;
    double least = 0;
    double most = 0;
    double spread = 1;
    std::function<void(double)> set;
    std::function<void(double)> keep;

    [[nodiscard]] double value_at(double logarithm) const;
  };

  std::vector<Unknown> all_;
};

}  // namespace gputwin::calibrate
