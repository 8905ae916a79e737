#include <fmt/format.h>

#include "base/io/quantity_text.hpp"
#include "formats/result_format.hpp"
#include "real/report/report.hpp"
#include "workloads/collective/collective_timeline.hpp"

namespace gputwin::real {

Report collective_report(const Measurements& measured, const CollectiveBenchmark& benchmark) {
  const Cluster& cluster = measured.scenario.cluster;
  const std::vector<GpuId> gpus = benchmark.gpus(cluster);
  CollectiveResult figures{benchmark.op, static_cast<int>(gpus.size()), cluster.nodes_holding(gpus)};
  Report report{.warnings = measured.warnings()};
  report.summary = fmt::format(
      "{} among {} ranks, checked; the median of {} repeats\n\n{:>10}  {:>10}  {:>7}  {:>13}\n", name_of(benchmark.op),
      gpus.size(), measured.options.repetition.repeats, "Size", "Time", "Spread", "Bus bandwidth");
  std::vector<Sample> samples;

  for (std::size_t size = 0; size < benchmark.sizes.size(); ++size) {
    const Sample& sample = samples.emplace_back(measured.times(size));
    const Bytes sent = measured.records.front().log.transfers.at(size).bytes;
    const Bandwidth rate = sent * bus_factor(benchmark.op, figures.gpus) / sample.median;
    figures.points.push_back({benchmark.sizes[size], sample.median, rate});

    report.summary += fmt::format("{:>10}  {:>10}  {:>6.1f}%  {:>13}\n", to_text(benchmark.sizes[size]),
                                  to_text(sample.median), 100 * sample.spread(), to_text(rate));
  }

  report.result = write_result({.name = measured.scenario.name, .figures = figures, .warnings = report.warnings});
  for (std::size_t size = 0; size < samples.size(); ++size) {
    const auto set = [&](std::string_view key, Json value) {
      report.result.set_path(fmt::format("points.{}.{}", size, key), std::move(value));
    };
    set("time_range_s", std::vector{samples[size].least.value(), samples[size].most.value()});
    set("measured", samples[size].json());
    // NCCL does not tell what it chose.
    set("algorithm", {});
    set("protocol", {});
  }
  report.result.set("measured", measured.method());
  report.timeline = collective_timeline(figures, gpus, cluster);
  return report;
}

}  // namespace gputwin::real
