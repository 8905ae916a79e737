#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "hardware/network/router.hpp"
#include "sim/jobs/work_profile.hpp"
#include "workloads/jobs/job.hpp"
#include "workloads/jobs/job_model.hpp"

namespace gputwin::sim {

/// Times the jobs that carry a model, by simulating one training step for each shape of placement.
class StepCosts {
 public:
  /// Both are 0 where the model cannot run.
  struct Nominal {
    /// It counts steps a second.
    double speed = 0;
    /// The fullest GPU holds so much.
    Bytes memory;
  };

  StepCosts(const Cluster& cluster, Router& router) : cluster_(cluster), router_(router) {}

  /// Times the model on so many GPUs of one type, packed into nodes like the cluster's.
  Nominal on_type(const JobModel& model, int type, int gpus);
  /// Gives the work of one step on these very GPUs, in the best form that fits them.
  WorkProfile work_on(const JobModel& model, const std::vector<GpuId>& gpus);

 private:
  struct Step {
    Seconds time;
    /// This leaves the traffic out.
    WorkProfile work;
    /// Each channel has its groups, by rank, and the bytes on one of its edges.
    std::vector<std::pair<GpuGroups, Bytes>> channels;
    Bytes memory;
  };

  static std::optional<Step> simulate(const JobModel::Form& form, const Cluster& cluster,
                                      const std::vector<GpuId>& gpus);
  static std::optional<Step> best_step(const JobModel& model, const Cluster& cluster, const std::vector<GpuId>& gpus);
  /// The shape is equal for placements that differ only in which of like nodes, switches and slots they use.
  [[nodiscard]] std::vector<int> shape_of(const std::vector<GpuId>& gpus) const;

  const Cluster& cluster_;
  Router& router_;
  std::map<std::tuple<const JobModel*, int, int>, Nominal> nominal_;
  std::map<std::pair<const JobModel*, std::vector<int>>, std::optional<Step>> steps_;
};

}  // namespace gputwin::sim
