#include "real/report/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <stdexcept>

#include "base/overloaded.hpp"
#include "base/transformed.hpp"
#include "workloads/collective/collective_benchmark.hpp"

namespace gputwin::real {
namespace {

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

}  // namespace

std::vector<int> Measurements::ranks_in_gpu_order() const {
  std::vector<int> ranks(placements.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  std::ranges::sort(ranks, {}, [this](int rank) { return placements[rank].gpu; });
  return ranks;
}

Repeats Measurements::repeats(std::size_t series) const {
  return {slowest(transformed(records, [&](const RankRecord& record) { return record.times.at(series); }))};
}

Json Measurements::method() const {
  int checked = 0;
  for (const RankRecord& record : records) checked += record.checked_transfers;
  return Json::object({{"backend", name_of(options.backend)},
                       {"warm_up", options.repetition.warm_up},
                       {"repeats", options.repetition.repeats},
                       {"checked_transfers", checked}});
}

std::vector<std::string> Measurements::warnings() const {
  const Cluster& cluster = scenario.cluster;
  std::set<std::string> warnings;
  std::map<std::string, std::set<int>> nodes_by_host;
  for (std::size_t rank = 0; rank < placements.size(); ++rank) {
    const RankPlacement& placement = placements[rank];
    nodes_by_host[placement.host].insert(cluster.gpus[placement.gpu].node);
    // A launcher that binds each rank to a core leaves it one.
    if (options.backend == BackendKind::cpu && records[rank].cores > 1 && placement.neighbours > records[rank].cores) {
      warnings.insert(fmt::format("{} ranks share the {} cores of {}, so they slow each other down",
                                  placement.neighbours, records[rank].cores, placement.host));
    }
    if (records[rank].sensors.throttled)
      warnings.insert(fmt::format("power or heat held down the clocks of {}", cluster.gpu_name(placement.gpu)));
    if (cluster.group_of(placement.gpu).power_limit || cluster.power_budget) {
      warnings.insert("the scenario's power limits were not applied: a run changes no setting of a device");
    }
  }
  for (const auto& [host, nodes] : nodes_by_host) {
    if (nodes.size() > 1)
      warnings.insert(fmt::format("{} played {} nodes, so no network lay between them", host, nodes.size()));
  }
  return {warnings.begin(), warnings.end()};
}

Report make_report(const Scenario& scenario, const Options& options, const std::vector<RankPlacement>& placements,
                   const std::vector<RankRecord>& records) {
  const Measurements measured{scenario, options, placements, records};
  const Overloaded reporters{
      [&](const Training& training) { return training_report(measured, training); },
      [&](const CollectiveBenchmark& benchmark) { return collective_report(measured, benchmark); },
      [](const JobList& /*list*/) -> Report { throw std::logic_error("jobs do not run on ranks"); },
      [](const TraceReplay& /*replay*/) -> Report { throw std::logic_error("a replay does not run on ranks"); }};
  return std::visit(reporters, scenario.workload);
}

}  // namespace gputwin::real
