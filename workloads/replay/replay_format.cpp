#include "workloads/replay/replay_format.hpp"

#include "hardware/format/cluster_format.hpp"

namespace gputwin::inline workloads {
namespace {

Json write_time(const std::optional<Seconds>& time) { return time ? Json(time->value()) : Json(); }

}  // namespace

TraceReplay read_replay(const Field& field, const Cluster& cluster) {
  field.allow({"trace", "ranks", "recorded_on", "keep_waits"});
  TraceReplay replay{.trace = field["trace"].path(), .ranks = cluster.gpu_count()};
  std::error_code error;
  if (!std::filesystem::exists(replay.trace, error))
    field.fail_at("trace", "there is no such file or folder; check the path");
  if (cluster.gpus.empty()) field.fail("the cluster has no GPU to replay this on; add one");
  field.read("ranks", replay.ranks, 1, cluster.gpu_count());
  field.read("keep_waits", replay.keep_waits);
  if (const auto source = field.find("recorded_on")) {
    replay.recorded_on = read_cluster(source->is_text() ? Field::of_file(source->path()) : *source);
    if (replay.recorded_on->gpus.empty())
      source->fail("this cluster has no GPU; describe the one that the run was recorded on");
  }
  return replay;
}

Json write_replay(const TraceReplay& replay) {
  Json json = Json::object({{"trace", std::filesystem::absolute(replay.trace).string()},
                            {"ranks", replay.ranks},
                            {"keep_waits", replay.keep_waits}});
  if (replay.recorded_on) json.set("recorded_on", write_cluster(*replay.recorded_on));
  return json;
}

void add_replay_figures(Json& json, const ReplayResult& result) {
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
  json.set("workload", "replay")
      .set("step_time_s", result.step_time.value())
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

}  // namespace gputwin::inline workloads
