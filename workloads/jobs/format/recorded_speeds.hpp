#pragma once

#include <map>
#include <string>

#include "base/pinned.hpp"
#include "hardware/catalogue/gpu_names.hpp"
#include "hardware/cluster.hpp"
#include "workloads/jobs/job.hpp"

namespace gputwin::inline workloads {

/// Works out how fast a job was on the devices in its `recorded_on`, which a what-if's cluster need not have.
class RecordedSpeeds {
 public:
  explicit RecordedSpeeds(const Cluster& cluster) : cluster_(cluster) {}

  /// Sets the job's `recorded_speed`. A list of speeds gains the devices that it lacks, because the job did run on
  /// them. Returns false if that took a guess.
  bool settle(Job& job);

 private:
  /// A cluster without nodes holds the types that one name may mean.
  struct Devices : Pinned {
    explicit Devices(Cluster of) : cluster(std::move(of)), names(cluster) {}

    Cluster cluster;
    GpuNames names;
  };

  Devices& devices_called(const std::string& name);

  const Cluster& cluster_;
  std::map<std::string, Devices> devices_;
};

}  // namespace gputwin::inline workloads
