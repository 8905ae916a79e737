#include "calibrate/fit/unknowns.hpp"

#include <Eigen/Cholesky>
#include <fmt/format.h>

namespace gputwin::calibrate {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

VectorXd to_eigen(const std::vector<double>& values) { return VectorXd::Map(values.data(), std::ssize(values)); }
std::vector<double> from_eigen(const VectorXd& values) { return {values.begin(), values.end()}; }

}  // namespace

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

LeastSquares::Solution LeastSquares::solve(const std::vector<double>& start) const {
  constexpr int most_rounds = 60;
  constexpr double nudge = 0.01;
  constexpr double longest_step = 1;
  constexpr double most_damping = 1e4;
  constexpr double least_gain = 1e-6;
  const auto errors_of = [&](const VectorXd& at) { return to_eigen(errors_at(from_eigen(at))); };
  const VectorXd pull = to_eigen(spreads).array().square().inverse();
  VectorXd point = to_eigen(start);
  VectorXd errors = errors_of(point);
  const VectorXd weight = weights.empty() ? VectorXd::Ones(errors.size()) : to_eigen(weights);
  const auto stretch = [&](const VectorXd& of) -> VectorXd { return (1 + (of / noise).array().square()).sqrt(); };
  const auto loss_of = [&](const VectorXd& at, const VectorXd& of) {
    return 2 * (weight.dot(stretch(of)) - weight.sum()) + pull.dot(at.cwiseAbs2());
  };
  double loss = loss_of(point, errors);
  MatrixXd slopes(errors.size(), point.size());
  double damping = 1e-3;
  for (int round = 0; round < most_rounds; ++round) {
    for (Eigen::Index i = 0; i < point.size(); ++i) {
      slopes.col(i) = (errors - errors_of(point - nudge * VectorXd::Unit(point.size(), i))) / nudge;
    }
    const VectorXd robust = weight.cwiseQuotient(stretch(errors)) / (noise * noise);
    const MatrixXd weighted = robust.asDiagonal() * slopes;
    MatrixXd curvature = slopes.transpose().lazyProduct(weighted);
    curvature.diagonal() += pull;
    const VectorXd gradient = weighted.transpose().lazyProduct(errors) + pull.cwiseProduct(point);
    const double before = loss;
    while (loss == before && damping < most_damping) {
      MatrixXd damped = curvature;
      damped.diagonal() *= 1 + damping;
      VectorXd step = -damped.ldlt().solve(gradient);
      step *= longest_step / std::max(longest_step, step.cwiseAbs().maxCoeff());
      const VectorXd trial_errors = errors_of(point + step);
      const double trial_loss = loss_of(point + step, trial_errors);
      damping *= trial_loss < loss ? 0.3 : 8;
      if (!(trial_loss < loss)) continue;
      point += step;
      errors = trial_errors;
      loss = trial_loss;
    }
    if (before - loss <= least_gain * before) break;
  }
  Solution solution{.point = from_eigen(point), .loss = loss};
  for (Eigen::Index i = 0; i < point.size(); ++i)
    solution.informed.push_back(slopes.col(i).cwiseAbs().maxCoeff() > 1e-4);
  return solution;
}

}  // namespace gputwin::calibrate
