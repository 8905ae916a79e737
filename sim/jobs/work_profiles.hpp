#pragma once

#include "sim/jobs/step_costs.hpp"
#include "workloads/jobs/scheduling/listed_speeds.hpp"

namespace gputwin::sim {

/// Finds what any job's work takes on any allocation. It also answers the policies' questions about speed.
class WorkProfiles final : public Speeds {
 public:
  WorkProfiles(const Cluster& cluster, const JobList& list)
      : cluster_(cluster),
        list_(list),
        router_(cluster),
        listed_(cluster, list),
        steps_(cluster, router_),
        last_speeds_(cluster.gpu_types.size(), {-1, 0}) {}

  double on_type(JobId job, int type, int gpus) override;
  Bytes training_memory(JobId job, int type, int gpus) override;
  /// `wants_gpus` is false in a job's CPU phases.
  WorkProfile of(JobId job, const Allocation& allocation, bool wants_gpus);
  [[nodiscard]] const Links& links() const { return router_.links(); }

 private:
  WorkProfile on_gpus(JobId job, const Allocation& allocation, double host_speed);

  const Cluster& cluster_;
  const JobList& list_;
  Router router_;
  ListedSpeeds listed_;
  StepCosts steps_;
  /// By type, this is the last job that was asked about and its listed speed. Matching names is slow, and questions
  /// about one job come together.
  std::vector<std::pair<JobId, double>> last_speeds_;
};

}  // namespace gputwin::sim
