#pragma once

#include <vector>

#include "hardware/cost/power.hpp"

namespace gputwin::sim {

/// Keeps the busy GPUs within the cluster's power budget, by a common share of their draw above idle.
class PowerCaps {
 public:
  explicit PowerCaps(const Cluster& cluster);

  /// `sign` is 1 as a job takes these GPUs and -1 as it leaves them.
  void count(const std::vector<GpuId>& gpus, int sign);
  /// Says whether the share had to change.
  bool adjust();
  [[nodiscard]] double share() const { return share_; }

 private:
  const Cluster& cluster_;
  /// GPUs of one type in one group are of one kind.
  std::vector<BusyGpus> kinds_;
  std::vector<int> kind_by_gpu_;
  std::vector<int> jobs_by_gpu_;
  bool changed_ = false;
  double share_ = 1;
};

}  // namespace gputwin::sim
