#include "sim/jobs/power_caps.hpp"

#include <map>
#include <utility>

namespace gputwin::sim {

PowerCaps::PowerCaps(const Cluster& cluster) : cluster_(cluster), jobs_by_gpu_(cluster.gpus.size()) {
  std::map<std::pair<int, int>, int> known;
  for (GpuId gpu = 0; gpu < cluster.gpu_count(); ++gpu) {
    const auto [kind, is_new] =
        known.try_emplace({cluster.gpus[gpu].group, cluster.gpus[gpu].type}, static_cast<int>(known.size()));
    if (is_new) kinds_.push_back({gpu});
    kind_by_gpu_.push_back(kind->second);
  }
}

void PowerCaps::count(const std::vector<GpuId>& gpus, int sign) {
  if (!cluster_.power_budget) return;
  for (const GpuId gpu : gpus) {
    const bool was_busy = jobs_by_gpu_[gpu] > 0;
    jobs_by_gpu_[gpu] += sign;
    if (was_busy != (jobs_by_gpu_[gpu] > 0)) kinds_[kind_by_gpu_[gpu]].count += sign;
  }
  changed_ = true;
}

bool PowerCaps::adjust() {
  // On a large cluster every start and end moves the share a little, and each move re-rates every job.
  constexpr double least_rise = 1.01;
  if (!changed_) return false;
  changed_ = false;
  const double allowed = budget_share(cluster_, kinds_);
  if (allowed == share_ || (allowed > share_ && allowed < share_ * least_rise && allowed < 1)) return false;
  share_ = allowed;
  return true;
}

}  // namespace gputwin::sim
