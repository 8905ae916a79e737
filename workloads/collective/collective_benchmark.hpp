#pragma once

#include <optional>
#include <vector>

#include "hardware/collective.hpp"

namespace gputwin::inline workloads {

/// One collective timed at several sizes, as nccl-tests does.
struct CollectiveBenchmark {
  CollectiveOp op = CollectiveOp::all_reduce;
  std::vector<Bytes> sizes;
  std::optional<int> gpus_per_node;
  std::optional<Algorithm> algorithm;

  [[nodiscard]] std::vector<GpuId> gpus(const Cluster& cluster) const {
    return first_gpus_of_nodes(cluster, gpus_per_node);
  }
};

struct CollectivePoint {
  Bytes bytes;
  Seconds time;
  Bandwidth bus_bandwidth;
  Algorithm algorithm = Algorithm::ring;
  Protocol protocol = Protocol::simple;
};

struct CollectiveResult {
  CollectiveOp op = CollectiveOp::all_reduce;
  int gpus = 0;
  int nodes = 0;
  std::vector<CollectivePoint> points;
};

}  // namespace gputwin::inline workloads
