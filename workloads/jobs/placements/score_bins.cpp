#include "workloads/jobs/placements/score_bins.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace gputwin::inline workloads {
namespace {

int outliers_among(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  const double bound = mean + 3 * std::sqrt(squares / std::max(1.0, count - 1));
  return static_cast<int>(std::ranges::count_if(values, [&](double value) { return value > bound + 1e-12; }));
}

/// Finds the exact k-means of sorted values, by dynamic programming. A bin's error is sum(x^2) - sum(x) * mean(x).
class KMeans {
 public:
  explicit KMeans(const std::vector<double>& sorted) : sums_{0}, squares_{0} {
    for (const double value : sorted) {
      sums_.push_back(sums_.back() + value);
      squares_.push_back(squares_.back() + value * value);
    }
  }

  [[nodiscard]] double mean(int first, int end) const { return (sums_[end] - sums_[first]) / (end - first); }

  /// Says where each bin starts, and where the last one ends.
  std::vector<int> cuts(int bins) {
    const int count = static_cast<int>(sums_.size()) - 1;
    errors_.assign(count + 1, std::numeric_limits<double>::infinity());
    errors_[0] = 0;
    for (int bin = 0; bin < bins; ++bin) {
      previous_ = errors_;
      starts_.emplace_back(count + 1);
      fill(bin + 1, count, bin, count - 1);
    }
    std::vector<int> found(bins + 1, count);
    for (int bin = bins - 1; bin >= 0; --bin) found[bin] = starts_[bin][found[bin + 1]];
    return found;
  }

 private:
  /// The best start of the last bin rises with its end, so the middle end splits the search.
  void fill(int first_end, int last_end, int first_start, int last_start) {
    if (first_end > last_end) return;
    const int end = (first_end + last_end) / 2;
    int& best = starts_.back()[end];
    best = first_start;
    errors_[end] = std::numeric_limits<double>::infinity();
    for (int start = first_start; start <= std::min(last_start, end - 1); ++start) {
      const double error =
          previous_[start] + squares_[end] - squares_[start] - (sums_[end] - sums_[start]) * mean(start, end);
      if (error >= errors_[end]) continue;
      errors_[end] = error;
      best = start;
    }
    fill(first_end, end - 1, first_start, best);
    fill(end + 1, last_end, best, last_start);
  }

  std::vector<double> sums_;
  std::vector<double> squares_;
  std::vector<double> errors_;
  std::vector<double> previous_;
  std::vector<std::vector<int>> starts_;
};

}  // namespace

std::vector<double> binned(const std::vector<double>& slowdowns) {
  // A large cluster has hundreds of outliers, and bins that fine would only tell noise apart.
  constexpr int most_bins = 16;
  std::vector<double> sorted = slowdowns;
  std::ranges::sort(sorted);
  if (sorted.front() == sorted.back()) return slowdowns;
  KMeans means(sorted);
  const std::vector<int> cuts =
      means.cuts(std::min({2 + outliers_among(sorted), most_bins, static_cast<int>(sorted.size())}));
  std::vector<double> scores;
  scores.reserve(slowdowns.size());
  for (const double slowdown : slowdowns) {
    const auto end = std::ranges::upper_bound(cuts, std::ranges::lower_bound(sorted, slowdown) - sorted.begin());
    scores.push_back(means.mean(*(end - 1), *end));
  }
  return scores;
}

}  // namespace gputwin::inline workloads
