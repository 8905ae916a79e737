#pragma once

#include <cmath>
#include <vector>

#include "base/random.hpp"
#include "workloads/jobs/scheduling/site.hpp"

namespace gputwin::sim {

/// Knows how slow each GPU truly is for each class of job, and what the scheduler last measured.
class Slowdowns {
 public:
  Slowdowns(const Cluster& cluster, const Profiling& profiling, std::uint64_t seed)
      : variability_(cluster.variability),
        noise_(profiling.noise),
        drift_random_(seed, Chance::drift),
        noise_random_(seed, Chance::measurement),
        drifts_(cluster.gpus.size()) {
    for (const std::string& name : variability_.classes()) lasting_.push_back(cluster.slowdowns(name, seed));
    if (lasting_.empty()) lasting_.push_back(cluster.slowdowns("", seed));
    for (double& factor : drifts_) factor = std::exp(variability_.drift * drift_random_.normal());
    measure();
  }

  [[nodiscard]] double truth(int job_class, GpuId gpu) const { return lasting_[job_class][gpu] * drifts_[gpu]; }
  [[nodiscard]] const Scores& scores() const { return scores_; }

  /// Gives the time between two calls of `drift`, which is unlimited if the GPUs do not drift.
  [[nodiscard]] Seconds drift_step() const {
    return variability_.drift > 0 ? variability_.drift_time / steps_in_drift_time : Seconds::unlimited();
  }

  /// The logarithm x is an Ornstein-Uhlenbeck process that keeps its spread s. In a step, x becomes
  /// k x + s sqrt(1 - k^2) N(0, 1), with k = e^(-step / drift time).
  void drift() {
    const double kept = std::exp(-1 / steps_in_drift_time);
    const double fresh = variability_.drift * std::sqrt(1 - kept * kept);
    for (double& factor : drifts_) factor = std::exp(kept * std::log(factor) + fresh * drift_random_.normal());
  }

  void measure() {
    scores_.by_class = lasting_;
    for (std::vector<double>& scores : scores_.by_class) {
      for (std::size_t gpu = 0; gpu < scores.size(); ++gpu)
        scores[gpu] *= drifts_[gpu] * std::exp(noise_ * noise_random_.normal());
    }
    ++scores_.edition;
  }

 private:
  static constexpr double steps_in_drift_time = 10;

  const Variability& variability_;
  double noise_;
  Random drift_random_;
  Random noise_random_;
  std::vector<std::vector<double>> lasting_;
  /// Each GPU has a factor near 1.
  std::vector<double> drifts_;
  Scores scores_;
};

}  // namespace gputwin::sim
