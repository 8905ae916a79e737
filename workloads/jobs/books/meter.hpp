#pragma once

#include <vector>

#include "workloads/jobs/jobs_result.hpp"
#include "workloads/jobs/scheduling/demand.hpp"

namespace gputwin::inline workloads {

/// Says what a job does to one of its GPUs, on average.
struct GpuLoad {
  /// Its kernels run for this part of the time.
  double activity = 0;
  Watts above_idle;
};

/// Adds up over time what the cluster does, draws and costs. A MIG slice counts as its part of a card.
class Meter {
 public:
  Meter(const Cluster& cluster, Seconds start);

  void advance_to(Seconds now);
  void count_jobs(int queued, int running);
  /// In these three, `sign` is 1 as something begins and -1 as it ends.
  void count_nodes(const Allocation& allocation, int sign);
  void count_gpu(GpuId gpu, double claim, const GpuLoad& load, int sign);
  void count_failed(double gpus, int sign) { level_.failed_gpus += sign * gpus; }

  /// Jobs that together claim more than all of a GPU's time each get less, in proportion. This is the time that a
  /// claim on all of it would have lost so far.
  [[nodiscard]] Seconds crowded_time(GpuId gpu) const;

  /// Adds the cluster's figures, up to now.
  void add_figures(JobsResult& result) const;

 private:
  struct TypeUse {
    int cards = 0;
    double busy = 0;
    Watts power;
    Seconds busy_time;
    Joules energy;
  };

  struct Claims {
    /// Jobs that share a GPU by memory each claim all its time, so this may be above 1.
    double sum = 0;
    /// The crowded time is counted up to `since`.
    Seconds crowded;
    Seconds since;
  };

  void count_node(int node, int sign);
  void add_to_series(Seconds now);
  void add_prices(JobsResult& result) const;

  const Cluster& cluster_;
  Seconds now_;
  ClusterSample level_;
  /// These hold sums over seconds, not yet means.
  ClusterSample total_;
  ClusterSeries series_;
  std::vector<TypeUse> types_;
  std::vector<Claims> claims_;
  std::vector<int> jobs_by_node_;
  int cards_in_used_nodes_ = 0;
  int longest_queue_ = 0;
  Watts peak_power_;
};

}  // namespace gputwin::inline workloads
