#include "cli/replay_summary.hpp"

#include <fmt/format.h>

#include <climits>
#include <map>

#include "base/io/quantity_text.hpp"
#include "base/io/text_table.hpp"

namespace gputwin::cli {

std::string describe_replay(const Scenario& scenario, const TraceReplay& replay) {
  const Cluster& cluster = scenario.cluster;
  std::map<std::string, int> counts;
  for (GpuId gpu = 0; gpu < replay.ranks; ++gpu) ++counts[cluster.type_of(gpu).name];
  std::string gpus;
  for (const auto& [type, count] : counts)
    gpus += fmt::format("{}{} x {}", gpus.empty() ? "" : " + ", grouped_text(count), type);
  TextTable table("ll");
  table.add({"Trace", printable(replay.trace.string(), PATH_MAX)});
  table.add({"GPUs", fmt::format("{} on {}", gpus, counted(cluster.gpus[replay.ranks - 1].node + 1, "node"))});
  return (scenario.name.empty() ? "" : printable(scenario.name, 200) + "\n\n") + table.text();
}

std::string summarize(const ReplayResult& result) {
  TextTable headline("ll");
  const std::optional<Seconds>& measured = result.measured_step_time;
  headline.add({"Step time", to_text(result.step_time) +
                                 (measured ? fmt::format(" ({:+.1f}% on the recorded {})",
                                                         100 * (result.step_time / *measured - 1), to_text(*measured))
                                           : "")});
  headline.add(
      {"Recorded",
       fmt::format("{} on {}{}, {} traced", counted(result.steps, "step"), counted(result.recorded_ranks, "rank"),
                   result.recorded_gpu.empty() ? "" : " of " + result.recorded_gpu, result.traced_ranks)});
  headline.add(
      {"Re-timed",
       fmt::format("{} of the step, and {} of {}; the rest is kept as recorded", percent_text(result.retimed_share()),
                   grouped_text(static_cast<double>(result.modelled_transfers)),
                   counted(static_cast<double>(result.modelled_transfers + result.kept_transfers), "transfer"))});
  constexpr auto labels = std::to_array<std::string_view>(
      {"Kernels, scaled to these GPUs", "Transfers, timed by the model", "Kernels, as recorded",
       "Transfers, as recorded", "Waits for untraced ranks, as recorded", "Host and other pauses, as recorded"});
  static_assert(labels.size() == replay_part_names.size());
  TextTable path("lrr");
  path.add({"Critical path", "Time", "Share"});
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const Seconds time = result.parts.at(i);
    if (time > result.step_time * 1e-9)
      path.add({std::string(labels.at(i)), to_text(time), percent_text(time / result.step_time)});
  }
  return headline.text() + "\n" + path.text();
}

}  // namespace gputwin::cli
