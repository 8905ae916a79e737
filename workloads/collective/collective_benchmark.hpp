#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "hardware/collective.hpp"
#include "workloads/timeline/timeline.hpp"
#include "workloads/uncertainty.hpp"

namespace gputwin::inline workloads {

/// This workload times one collective at several sizes, as nccl-tests does.
struct CollectiveBenchmark {
  CollectiveOp op = CollectiveOp::all_reduce;
  std::vector<Bytes> sizes;
  std::optional<int> gpus_per_node;
  std::optional<Algorithm> algorithm;

  [[nodiscard]] std::vector<GpuId> gpus(const Cluster& cluster) const {
    return first_gpus_of_nodes(cluster, gpus_per_node);
  }
};

inline std::vector<GpuId> gpus_in_use(const CollectiveBenchmark& benchmark, const Cluster& cluster) {
  return benchmark.gpus(cluster);
}
std::vector<std::string> warnings_about(const CollectiveBenchmark& benchmark, const Cluster& cluster);
std::vector<std::string> assumptions_of(const CollectiveBenchmark& benchmark, const Cluster& cluster);

struct CollectivePoint {
  Bytes bytes;
  Seconds time;
  Bandwidth bus_bandwidth;
  Algorithm algorithm = Algorithm::ring;
  Protocol protocol = Protocol::simple;
  /// A point that was timed on hardware has this. Its algorithm and protocol are not measured, as NCCL does not tell.
  std::optional<Repeats> measured;
};

struct CollectiveResult {
  CollectiveOp op = CollectiveOp::all_reduce;
  int gpus = 0;
  int nodes = 0;
  std::vector<CollectivePoint> points;
};

CollectiveBenchmark read_collective(const Field& field, const Cluster& cluster);
Json write_collective(const CollectiveBenchmark& benchmark, const Cluster& cluster);
Schema collective_schema();

void add_figures(Json& json, const CollectiveResult& result, const Confidence& confidence);
std::string summarize(const CollectiveResult& result, const Confidence& confidence);

/// Lays the sizes of a benchmark one after another, the same on every GPU.
Timeline collective_timeline(const CollectiveResult& result, const std::vector<GpuId>& gpus, const Cluster& cluster,
                             TimelineSize size = {});

}  // namespace gputwin::inline workloads
