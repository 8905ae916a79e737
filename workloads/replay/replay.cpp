#include "workloads/replay/replay.hpp"

#include <fmt/format.h>

#include "base/io/keys.hpp"
#include "base/io/quantity_text.hpp"
#include "base/io/text_table.hpp"
#include "base/limits.hpp"
#include "hardware/format/cluster_format.hpp"
#include "workloads/parts_in_use.hpp"

namespace gputwin::inline workloads {
namespace {

Value<std::filesystem::path> trace_path() {
  return {&Field::path,
          [](const std::filesystem::path& path) {
            return path.empty() ? Json() : Json(std::filesystem::absolute(path).string());
          },
          takes::text().schema};
}

Value<Cluster> recorded_cluster() {
  const auto read = [](const Field& field) {
    Cluster cluster = read_cluster(field.is_text() ? Field::of_file(field.path()) : field);
    if (cluster.gpus.empty()) field.fail("this cluster has no GPU; describe the one that the run was recorded on");
    return cluster;
  };
  return {read, write_cluster, schemas::any_of({takes::text().schema, cluster_schema()})};
}

const Keys<TraceReplay, const Cluster>& replay_keys() {
  using Row = Key<TraceReplay, const Cluster>;
  const auto read_ranks = [](const Field& field, TraceReplay& replay, const Cluster& cluster) {
    replay.ranks = field.integer(1, cluster.gpu_count());
  };
  const auto write_ranks = [](const TraceReplay& replay, const Cluster& /*cluster*/) { return Json(replay.ranks); };
  static const Keys<TraceReplay, const Cluster> keys(
      "replay",
      Row("trace", &TraceReplay::trace, trace_path(), "This names a trace, or a folder with one for each traced rank.",
          {.required = true}),
      Row("ranks", takes::integer(1, limits::gpus).schema,
          "The replay has this many ranks, which take the cluster's GPUs in order.", {.by_default = "one for each GPU"},
          read_ranks, write_ranks),
      Row("keep_waits", &TraceReplay::keep_waits, takes::boolean(),
          "A collective keeps the time that it spent waiting for untraced ranks."),
      Row("recorded_on", &TraceReplay::recorded_on, recorded_cluster(),
          "This is the cluster of the recording, or the path of its file.",
          {.by_default = "inferred from the traces"}));
  return keys;
}

Json write_time(const std::optional<Seconds>& time) { return time ? Json(time->value()) : Json(); }

}  // namespace

TraceReplay read_replay(const Field& field, const Cluster& cluster) {
  if (cluster.gpus.empty()) field.fail("the cluster has no GPU to replay this on; add one");
  TraceReplay replay{.ranks = cluster.gpu_count()};
  replay_keys().read(field, replay, cluster);
  return replay;
}

Json write_replay(const TraceReplay& replay, const Cluster& cluster) { return replay_keys().write(replay, cluster); }

Schema replay_schema() { return replay_keys().schema(); }

std::vector<GpuId> gpus_in_use(const TraceReplay& replay, const Cluster& /*cluster*/) {
  return first_gpus(replay.ranks);
}

std::vector<std::string> warnings_about(const TraceReplay& /*replay*/, const Cluster& /*cluster*/) { return {}; }

std::vector<std::string> assumptions_of(const TraceReplay& replay, const Cluster& cluster) {
  return assumptions_of(cluster, {.gpus = gpus_in_use(replay, cluster), .power = false});
}

void add_figures(Json& json, const ReplayResult& result, const Confidence& /*confidence*/) {
  Json parts = Json::object();
  for (std::size_t i = 0; i < result.parts.size(); ++i)
    parts.set(std::string(replay_part_names.at(i)) + "_s", result.parts.at(i).value());
  Json ranks = Json::array();
  for (const ReplayResult::Rank& rank : result.by_rank) {
    ranks.push(Json::object({{"rank", rank.rank},
                             {"traced_rank", rank.traced_rank},
                             {"gpu", rank.gpu},
                             {"gpu_type", rank.gpu_type},
                             {"step_time_s", rank.step_time.value()},
                             {"measured_step_time_s", write_time(rank.measured_step_time)}}));
  }
  json.set("step_time_s", result.step_time.value())
      .set("measured_step_time_s", write_time(result.measured_step_time))
      .set("retimed_share", result.retimed_share())
      .set("critical_path", std::move(parts))
      .set("steps", result.steps)
      .set("ranks", result.ranks)
      .set("recorded_ranks", result.recorded_ranks)
      .set("traced_ranks", result.traced_ranks)
      .set("recorded_gpu", result.recorded_gpu.empty() ? Json() : Json(result.recorded_gpu))
      .set("modelled_transfers", result.modelled_transfers)
      .set("kept_transfers", result.kept_transfers)
      .set("by_rank", std::move(ranks));
}

std::string summarize(const ReplayResult& result, const Confidence& /*confidence*/) {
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
  headline.add({"Re-timed", fmt::format("{} of the step, and {} of {}; the rest is kept as recorded",
                                        percent_text(result.retimed_share()),
                                        grouped_text(static_cast<double>(result.modelled_transfers)),
                                        counted(result.modelled_transfers + result.kept_transfers, "transfer"))});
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

}  // namespace gputwin::inline workloads
