#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "hardware/cluster.hpp"
#include "workloads/collective/collective_benchmark.hpp"
#include "workloads/jobs/job.hpp"
#include "workloads/replay/replay.hpp"
#include "workloads/training/training.hpp"

namespace gputwin::inline formats {

/// A cluster and a workload, checked, with every default filled in.
struct Scenario {
  std::string name;
  std::uint64_t seed = 0;
  Cluster cluster;
  std::variant<Training, CollectiveBenchmark, JobList, TraceReplay> workload;
  /// What is valid but probably not meant.
  std::vector<std::string> warnings;

  /// Those of a plan or a benchmark; for other workloads, all.
  [[nodiscard]] std::vector<GpuId> gpus_in_use() const;
};

}  // namespace gputwin::inline formats
