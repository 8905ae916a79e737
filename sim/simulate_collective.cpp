#include "sim/simulate_collective.hpp"

#include "hardware/network/benchmark_shape.hpp"
#include "hardware/network/router.hpp"
#include "sim/confidence.hpp"
#include "workloads/collective/collective_timeline.hpp"

namespace gputwin::sim {

Simulation simulate_collective(const Cluster& cluster, const CollectiveBenchmark& benchmark,
                               const SimulationOptions& options) {
  const std::vector<GpuId> gpus = benchmark.gpus(cluster);
  const Route route = Router(cluster).route(benchmark_groups(benchmark.op, gpus));
  CollectiveResult result{benchmark.op, static_cast<int>(gpus.size()), cluster.nodes_holding(gpus)};
  for (const Bytes size : benchmark.sizes) {
    const CollectiveCost cost = collective_cost(benchmark.op, size, route.shape, benchmark.algorithm);
    result.points.push_back({size, cost.alone(), size * bus_factor(benchmark.op, result.gpus) / cost.alone(),
                             cost.algorithm, cost.protocol});
  }
  Simulation simulation{.result = {.figures = result, .confidence = confidence_in(benchmark, cluster)}};
  if (options.timeline) simulation.timeline = collective_timeline(result, gpus, cluster, options.timeline_size);
  return simulation;
}

}  // namespace gputwin::sim
