#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/io/field.hpp"
#include "workloads/jobs/job.hpp"

namespace gputwin::inline workloads {

/// Reads the `training` objects of jobs. Jobs that train alike share one model, and so its simulations.
class JobModelReader {
 public:
  explicit JobModelReader(const Cluster& cluster) : cluster_(cluster) {}

  /// Sets the job's model, and takes from it the steps, checkpoint and class that the job does not give.
  void read(const Field& training, Job& job);

 private:
  struct SharedModel {
    std::shared_ptr<const JobModel> model;
    std::optional<std::int64_t> steps;
    std::optional<Checkpoint> checkpoint;
    std::string job_class;
  };

  [[nodiscard]] SharedModel read_new(const Field& field, const Job& job) const;

  const Cluster& cluster_;
  std::map<std::string, SharedModel> models_;
};

}  // namespace gputwin::inline workloads
