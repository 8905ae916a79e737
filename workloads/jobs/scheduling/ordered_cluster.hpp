#pragma once

#include <vector>

#include "workloads/jobs/jobs_result.hpp"
#include "workloads/jobs/scheduling/site.hpp"
#include "workloads/timeline/timeline.hpp"

namespace gputwin::inline workloads {

/// Ties, random draws and solvers all go by position. A replay therefore runs on a copy of the cluster whose groups and
/// types are sorted by what they are, so that the order in which a user lists them decides nothing.
class OrderedCluster {
 public:
  /// The given order stays if the scheduler is blind to types, or if it tells which nodes share a leaf switch that the
  /// jobs' traffic crosses.
  OrderedCluster(const Cluster& given, const JobList& list);

  [[nodiscard]] const Cluster& cluster() const { return cluster_; }

  /// These turn positions in the copy into those of the given cluster.
  [[nodiscard]] int given_type(int type) const { return given_types_[type]; }
  [[nodiscard]] std::vector<GpuId> given_gpus(std::vector<GpuId> gpus) const;
  void restore(JobsResult& result) const;
  void restore(Timeline& timeline) const;

 private:
  /// Gives the type's position in the copy, to which it is added if it is new.
  int position_of(int type, const Cluster& given);
  void add_group(int index, const Cluster& given);

  Cluster cluster_;
  std::vector<int> given_types_;
  std::vector<int> given_nodes_;
  std::vector<GpuId> given_gpus_;
};

/// Answers for the copy with speeds that were found on the given cluster.
class OrderedSpeeds final : public Speeds {
 public:
  OrderedSpeeds(const OrderedCluster& ordered, Speeds& given) : ordered_(ordered), given_(given) {}

  double on_type(JobId job, int type, int gpus) override {
    return given_.on_type(job, ordered_.given_type(type), gpus);
  }
  Bytes training_memory(JobId job, int type, int gpus) override {
    return given_.training_memory(job, ordered_.given_type(type), gpus);
  }

 private:
  const OrderedCluster& ordered_;
  Speeds& given_;
};

}  // namespace gputwin::inline workloads
