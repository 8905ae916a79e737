#include "workloads/training/format/training_result_format.hpp"

#include "base/transformed.hpp"

namespace gputwin::inline workloads {
namespace {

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

Json write_type_result(const GpuTypeResult& type, const TrainingResult& result) {
  Json memory = Json::object();
  if (!result.measured) {
    memory.set("weights_bytes", type.memory.weights.value())
        .set("gradients_bytes", type.memory.gradients.value())
        .set("optimizer_bytes", type.memory.optimizer.value())
        .set("activations_bytes", type.memory.activations.value())
        .set("buffers_bytes", type.memory.buffers.value());
  }
  memory.set("total_bytes", type.memory.total().value()).set("usable_bytes", type.usable_memory.value());
  Json json = Json::object({{"gpu", type.name},
                            {"count", type.gpus},
                            {"time", write_time_split(type.time)},
                            {"fullest_gpu", type.fullest_gpu},
                            {"memory", memory},
                            {"fits", type.fits()}});
  if (result.has_energy()) json.set("energy_j", type.energy.value());
  return json;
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

}  // namespace

void add_figures(Json& json, const TrainingResult& result, const Confidence& confidence) {
  json.set("step_time_s", result.step_time.value())
      .set("step_time_range_s",
           result.measured ? result.measured->repeats.range_json() : confidence.range_json(result.step_time))
      .set("tokens_per_s", result.tokens_per_second)
      .set("samples_per_s", result.samples_per_second)
      .set("mfu", result.mfu)
      .set("peak_memory_bytes", result.peak_memory.value())
      .set("peak_memory_range_bytes", std::vector{result.peak_memory.value() * confidence.memory_low,
                                                  result.peak_memory.value() * confidence.memory_high})
      .set("fits", result.fits)
      .set("energy_j", result.has_energy() ? Json(result.energy.value()) : Json())
      .set("step_cost", result.cost)
      .set("purchase_price", result.purchase_price);
  add_whole_run(json, result.whole_run);
  const auto write_type = [&](const GpuTypeResult& type) { return write_type_result(type, result); };
  const auto if_simulated = [&](const Json& figure) { return result.measured ? Json() : figure; };
  json.set("parameters", static_cast<std::int64_t>(result.parameters))
      .set("gpus", result.gpus)
      .set("stages", result.workers)
      .set("simulated_stages", if_simulated(result.simulated_workers))
      .set("bottleneck", if_simulated(Json::object(
                             {{"kind", name_of(result.bottleneck.kind)}, {"sentence", result.bottleneck.sentence}})))
      .set("critical_path", if_simulated(write_time_split(result.critical_path)))
      .set("by_gpu_type", transformed(result.gpu_types, write_type));
}

}  // namespace gputwin::inline workloads
