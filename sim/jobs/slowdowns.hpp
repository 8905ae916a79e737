#pragma once

#include <vector>

#include "base/random.hpp"
#include "workloads/jobs/scheduling/site.hpp"

namespace gputwin::sim {

/// Knows how slow each GPU truly is for each class of job, and what the scheduler last measured.
class Slowdowns {
 public:
  Slowdowns(const Cluster& cluster, const Profiling& profiling, std::uint64_t seed);

  [[nodiscard]] double truth(int job_class, GpuId gpu) const { return lasting_[job_class][gpu] * drifts_[gpu]; }
  [[nodiscard]] const Scores& scores() const { return scores_; }
  /// Gives the time between two calls of `drift`, which is unlimited if the GPUs do not drift.
  [[nodiscard]] Seconds drift_step() const;

  void drift();
  void measure();

 private:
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
