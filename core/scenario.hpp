#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "core/cluster.hpp"
#include "core/collective.hpp"
#include "core/job.hpp"
#include "core/replay.hpp"
#include "core/training.hpp"

namespace gputwin {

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

}  // namespace gputwin
