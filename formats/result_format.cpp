#include "formats/result_format.hpp"

#include "base/io/version.hpp"
#include "workloads/jobs/format/jobs_result_format.hpp"
#include "workloads/replay/replay_format.hpp"

namespace gputwin::inline formats {
namespace {

Json write_range(Seconds time, const Confidence& confidence) {
  return std::vector{time.value() * confidence.low, time.value() * confidence.high};
}

Json write_time_split(const TimeSplit& time) {
  Json streams = Json::object();
  for (std::size_t i = 0; i < stream_names.size(); ++i)
    streams.set(stream_names.at(i), time.communication.at(i).value());
  return Json::object({{"compute_s", time.compute.value()},
                       {"communication_s", time.exposed().value()},
                       {"communication_by_stream_s", streams},
                       {"launch_s", time.launch.value()},
                       {"waiting_s", time.waiting.value()}});
}

Json write_gpu_type(const GpuTypeResult& type) {
  const MemoryUse& memory = type.memory;
  return Json::object({{"gpu", type.name},
                       {"count", type.gpus},
                       {"time", write_time_split(type.time)},
                       {"fullest_gpu", type.fullest_gpu},
                       {"memory", Json::object({{"weights_bytes", memory.weights.value()},
                                                {"gradients_bytes", memory.gradients.value()},
                                                {"optimizer_bytes", memory.optimizer.value()},
                                                {"activations_bytes", memory.activations.value()},
                                                {"buffers_bytes", memory.buffers.value()},
                                                {"total_bytes", memory.total().value()},
                                                {"usable_bytes", type.usable_memory.value()}})},
                       {"fits", type.fits()},
                       {"energy_j", type.energy.value()}});
}

void add_whole_run(Json& json, const std::optional<WholeRun>& run) {
  const WholeRun figures = run.value_or(WholeRun{});
  const auto set = [&](std::string_view key, Json value) { json.set(key, run ? std::move(value) : Json()); };
  set("steps", figures.steps);
  set("total_time_s", figures.time.value());
  set("checkpoint_time_s", figures.checkpoint_time.value());
  set("failure_time_s", figures.failure_time.value());
  set("expected_failures", figures.expected_failures);
  set("total_energy_j", figures.energy.value());
  set("total_cost", figures.cost);
}

void add_figures(Json& json, const TrainingResult& result, const Confidence& confidence) {
  json.set("workload", "training")
      .set("step_time_s", result.step_time.value())
      .set("step_time_range_s", write_range(result.step_time, confidence))
      .set("tokens_per_s", result.tokens_per_second)
      .set("samples_per_s", result.samples_per_second)
      .set("mfu", result.mfu)
      .set("peak_memory_bytes", result.peak_memory.value())
      .set("peak_memory_range_bytes", std::vector{result.peak_memory.value() * confidence.memory_low,
                                                  result.peak_memory.value() * confidence.memory_high})
      .set("fits", result.fits)
      .set("energy_j", result.energy.value())
      .set("step_cost", result.cost)
      .set("purchase_price", result.purchase_price);
  add_whole_run(json, result.whole_run);
  Json types = Json::array();
  for (const GpuTypeResult& type : result.gpu_types) types.push(write_gpu_type(type));
  json.set("parameters", static_cast<std::int64_t>(result.parameters))
      .set("gpus", result.gpus)
      .set("stages", result.workers)
      .set("simulated_stages", result.simulated_workers)
      .set("bottleneck",
           Json::object({{"kind", name_of(result.bottleneck.kind)}, {"sentence", result.bottleneck.sentence}}))
      .set("critical_path", write_time_split(result.critical_path))
      .set("by_gpu_type", std::move(types));
}

void add_figures(Json& json, const CollectiveResult& result, const Confidence& confidence) {
  Json points = Json::array();
  for (const CollectivePoint& point : result.points) {
    points.push(Json::object({{"bytes", static_cast<std::int64_t>(point.bytes.value())},
                              {"time_s", point.time.value()},
                              {"time_range_s", write_range(point.time, confidence)},
                              {"bus_bytes_per_s", point.bus_bandwidth.value()},
                              {"algorithm", name_of(point.algorithm)},
                              {"protocol", name_of(point.protocol)}}));
  }
  json.set("workload", "collective")
      .set("op", name_of(result.op))
      .set("gpus", result.gpus)
      .set("nodes", result.nodes)
      .set("points", std::move(points));
}

void add_figures(Json& json, const JobsResult& result, const Confidence& /*confidence*/) {
  add_jobs_figures(json, result);
}

void add_figures(Json& json, const ReplayResult& result, const Confidence& /*confidence*/) {
  add_replay_figures(json, result);
}

}  // namespace

Json write_result(const Result& result) {
  Json json = Json::object({{"version", result_version}, {"name", result.name}});
  std::visit([&](const auto& figures) { add_figures(json, figures, result.confidence); }, result.figures);
  Json sources = Json::array();
  for (const FigureSource& source : result.sources) {
    sources.push(Json::object({{"subject", source.subject},
                               {"profile", source.profile.empty() ? Json() : Json(source.profile)},
                               {"figures", source.figures}}));
  }
  if (!result.sources.empty()) json.set("calibration", std::move(sources));
  return json.set("assumed", result.assumed)
      .set("unvalidated", result.confidence.unvalidated)
      .set("warnings", result.warnings);
}

}  // namespace gputwin::inline formats
