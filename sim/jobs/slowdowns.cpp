#include "sim/jobs/slowdowns.hpp"

#include <cmath>

namespace gputwin::sim {
namespace {

constexpr double steps_in_drift_time = 10;

}  // namespace

Slowdowns::Slowdowns(const Cluster& cluster, const Profiling& profiling, std::uint64_t seed)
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

Seconds Slowdowns::drift_step() const {
  return variability_.drift > 0 ? variability_.drift_time / steps_in_drift_time : Seconds::unlimited();
}

/// The logarithm x is an Ornstein-Uhlenbeck process that keeps its spread s. In a step, x becomes
/// k x + s sqrt(1 - k^2) N(0, 1), with k = e^(-step / drift time).
void Slowdowns::drift() {
  const double kept = std::exp(-1 / steps_in_drift_time);
  const double fresh = variability_.drift * std::sqrt(1 - kept * kept);
  for (double& factor : drifts_) factor = std::exp(kept * std::log(factor) + fresh * drift_random_.normal());
}

void Slowdowns::measure() {
  scores_.by_class = lasting_;
  for (std::vector<double>& scores : scores_.by_class) {
    for (std::size_t gpu = 0; gpu < scores.size(); ++gpu)
      scores[gpu] *= drifts_[gpu] * std::exp(noise_ * noise_random_.normal());
  }
  ++scores_.edition;
}

}  // namespace gputwin::sim
