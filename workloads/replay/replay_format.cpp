#include "workloads/replay/replay_format.hpp"

#include "base/io/keys.hpp"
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

}  // namespace

TraceReplay read_replay(const Field& field, const Cluster& cluster) {
  if (cluster.gpus.empty()) field.fail("the cluster has no GPU to replay this on; add one");
  TraceReplay replay{.ranks = cluster.gpu_count()};
  replay_keys().read(field, replay, cluster);
  return replay;
}

Json write_replay(const TraceReplay& replay, const Cluster& cluster) { return replay_keys().write(replay, cluster); }

Schema replay_schema() { return replay_keys().schema(); }

std::vector<GpuId> gpus_in_use(const TraceReplay& /*replay*/, const Cluster& cluster) {
  return first_gpus(cluster.gpu_count());
}

std::vector<std::string> warnings_about(const TraceReplay& /*replay*/, const Cluster& /*cluster*/) { return {}; }

std::vector<std::string> assumptions_of(const TraceReplay& replay, const Cluster& cluster) {
  return assumptions_of(cluster, {.gpus = first_gpus(replay.ranks), .power = false});
}

}  // namespace gputwin::inline workloads
