#include "calibrate/fit/unknowns.hpp"

#include <fmt/format.h>

#include <limits>

namespace gputwin::calibrate {

double rounded(double value) { return std::stod(fmt::format("{:.4g}", value)); }

/// This logistic curve is about start * exp(logarithm), and bends away from the upper limit so that its slope never
/// vanishes.
double Unknowns::Unknown::value_at(double logarithm) const {
  constexpr double highest_start = 0.99;
  const double share = std::min(start / most, highest_start);
  const double odds = share / (1 - share) * std::exp(logarithm / std::max(1 - share, 0.1));
  return std::max(least, most / (1 + 1 / odds));
}

void Unknowns::add(double start, double spread, std::function<void(double)> set) {
  constexpr double room = 1e9;
  all_.push_back({.start = start,
                  .least = start / room,
                  .most = start * room,
                  .spread = spread,
                  .set = std::move(set),
                  .keep = [](double /*value*/) {}});
}

void Unknowns::fit(const std::function<std::vector<double>()>& errors, double noise, std::vector<double> weights,
                   const std::vector<std::vector<double>>& starts) const {
  LeastSquares problem{.noise = noise, .weights = std::move(weights)};
  for (const Unknown& unknown : all_) problem.spreads.push_back(unknown.spread);
  problem.errors_at = [&](const std::vector<double>& point) {
    for (std::size_t i = 0; i < all_.size(); ++i) all_[i].set(all_[i].value_at(point[i]));
    return errors();
  };
  LeastSquares::Solution best;
  for (std::vector<double> start : starts) {
    start.resize(all_.size());
    auto solution = problem.solve(start);
    if (best.point.empty() || solution.loss < best.loss) best = std::move(solution);
  }
  for (std::size_t i = 0; i < all_.size(); ++i) {
    const double value = best.informed[i] ? rounded(all_[i].value_at(best.point[i])) : all_[i].start;
    all_[i].set(value);
    if (best.informed[i]) all_[i].keep(value);
  }
}

}  // namespace gputwin::calibrate
