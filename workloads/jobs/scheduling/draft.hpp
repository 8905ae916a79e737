#pragma once

#include <functional>
#include <map>
#include <optional>

#include "workloads/jobs/scheduling/placement.hpp"
#include "workloads/jobs/scheduling/policy.hpp"

namespace gputwin::inline workloads {

/// Holds the decisions that a policy is working out, and the pool as it would be after them.
class Draft {
 public:
  Draft(const View& view, const Site& site, Placement& placement) : view_(view), site_(site), placement_(placement) {}

  [[nodiscard]] const Pool& pool() const { return pool_ ? *pool_ : view_.free(); }
  /// Gives null if the job would not run.
  [[nodiscard]] const Allocation* allocation(JobId job) const;

  void start(JobId job, Allocation allocation);
  bool try_start(JobId job, const Demand& demand);
  bool try_start(JobId job) { return try_start(job, site_.demand(job)); }
  void stop(JobId job);
  /// Gives a stopped job the GPUs that it had, if they are still free.
  bool try_keep(JobId job);
  /// Keeps later jobs off the nodes that a blocked job waits for. Gives false if it could use any node, as no later
  /// job may start then.
  bool close_partition(const Demand& blocked);
  /// Unless the scheduler is sticky, places every job that would run afresh, by the placement's rank and then by
  /// `order`. Where constraints make that fail, they stay as they were.
  void reshuffle(const std::function<double(JobId)>& order);

  /// A job that ends up on the GPUs that it had is left alone.
  [[nodiscard]] Decisions decisions(Seconds wake_at = Seconds::unlimited()) const;

 private:
  Pool& own_pool();

  const View& view_;
  const Site& site_;
  Placement& placement_;
  /// The view's pool is copied at the first change.
  std::optional<Pool> pool_;
  std::map<JobId, std::optional<Allocation>> changes_;
  std::vector<bool> closed_;
};

}  // namespace gputwin::inline workloads
