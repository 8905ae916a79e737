#include "real/report/report.hpp"
#include "workloads/collective/collective_timeline.hpp"

namespace gputwin::real {

Report collective_report(const Measurements& measured, const CollectiveBenchmark& benchmark) {
  const Cluster& cluster = measured.scenario.cluster;
  const std::vector<GpuId> gpus = benchmark.gpus(cluster);
  CollectiveResult figures{
      .op = benchmark.op, .gpus = static_cast<int>(gpus.size()), .nodes = cluster.nodes_holding(gpus)};
  for (std::size_t size = 0; size < benchmark.sizes.size(); ++size) {
    const Repeats repeats = measured.repeats(size);
    const Bytes sent = measured.records.front().log.transfers.at(size).bytes;
    figures.points.push_back({.bytes = benchmark.sizes[size],
                              .time = repeats.median(),
                              .bus_bandwidth = sent * bus_factor(benchmark.op, figures.gpus) / repeats.median(),
                              .measured = repeats});
  }
  return {.result = {.figures = figures, .warnings = measured.warnings(), .measured = measured.method()},
          .timeline = collective_timeline(figures, gpus, cluster)};
}

}  // namespace gputwin::real
