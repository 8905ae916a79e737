#pragma once

#include "hardware/catalogue/gpu_names.hpp"
#include "workloads/jobs/scheduling/site.hpp"

namespace gputwin::inline workloads {

/// Gives the speeds that the jobs themselves list. A job that lists none runs at 1 on every whole GPU, and on a MIG
/// slice as its class was measured to. All are relative to the device on which its duration was recorded.
class ListedSpeeds final : public Speeds {
 public:
  ListedSpeeds(const Cluster& cluster, const JobList& list) : cluster_(cluster), list_(list), names_(cluster) {}

  double on_type(JobId job, int type, int gpus) override;

 private:
  const Cluster& cluster_;
  const JobList& list_;
  GpuNames names_;
};

}  // namespace gputwin::inline workloads
