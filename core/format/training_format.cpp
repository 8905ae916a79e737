#include "core/format/training_format.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "core/calibration.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/format/layer_profile_format.hpp"
#include "core/format/model_format.hpp"
#include "core/format/plan_format.hpp"
#include "core/io/quantity_text.hpp"
#include "core/limits.hpp"

namespace gputwin {
namespace {

constexpr std::int64_t most_steps = 1'000'000'000'000'000;

Framework read_framework(const Field& field, const Cluster& cluster) {
  std::vector<std::string_view> names;
  for (const Framework& known : catalogue::frameworks()) names.emplace_back(known.name);
  const auto name = field.find("framework");
  Framework framework = catalogue::frameworks()[name ? name->position_in(names) : 0];
  if (on_cpu_cores(cluster)) use_runner(framework, cluster);
  for (const Profile& profile : cluster.calibration) profile.apply_to(framework.name, framework.constants);
  return framework;
}

void read_transformer_keys(const Field& field, const Transformer& model, Training& training) {
  if (model.context == 0 && !field.has("sequence_length")) {
    field.fail_at("sequence_length", "the model does not say what length it trains at; give the tokens per sequence");
  }
  training.sequence_length = model.context;
  field.read("sequence_length", training.sequence_length, 1, limits::dimension);
  field.read("attention", training.attention);
  if (const auto lora = field.find("lora")) {
    lora->allow({"rank"});
    training.lora_rank = (*lora)["rank"].integer(1, model.hidden);
  }
}

void refuse_transformer_keys(const Field& field) {
  for (const std::string_view key : {"sequence_length", "attention", "lora", "layer_profile"}) {
    if (field.has(key)) field.fail_at(key, "this applies to transformers and the model is a layer list; remove it");
  }
  if (field.has("tokens")) field.fail_at("tokens", "a layer list has no tokens; give \"steps\"");
}

void read_precisions(const Field& field, Training& training) {
  field.read("precision", training.precision);
  const bool full = training.framework.reduces_in_fp32 || training.precision == Precision::tf32;
  training.gradient_precision = full ? Precision::fp32 : working_precision(training.precision);
  field.read("gradient_precision", training.gradient_precision);
}

/// Only the GPUs that the plan uses count.
void check_precision(const Field& field, const Training& training, const Cluster& cluster) {
  std::set<int> types;
  for (const GpuId gpu : training.plan.gpus()) types.insert(cluster.gpus[gpu].type);
  const auto lacking = [&](Precision precision) -> const GpuType* {
    for (const int type : types) {
      const GpuType& gpu = cluster.gpu_types[type];
      if (!gpu.peak(precision).positive() || !gpu.peak(working_precision(precision)).positive()) return &gpu;
    }
    return nullptr;
  };
  const GpuType* gpu = lacking(training.precision);
  if (gpu == nullptr) return;
  std::vector<std::string_view> common;
  for (std::size_t i = 0; i < precision_names.size(); ++i) {
    if (lacking(static_cast<Precision>(i)) == nullptr) common.push_back(precision_names.at(i));
  }
  field.fail_at("precision", fmt::format("the {} has no {}; set a precision that every GPU in the plan has: {}",
                                         gpu->name, name_of(training.precision), fmt::join(common, ", ")));
}

void check_slices(const Field& field, const Training& training, const Cluster& cluster) {
  const std::vector<GpuId> gpus = training.plan.gpus();
  for (const GpuId gpu : gpus) {
    const auto& mig = cluster.group_of(gpu).mig;
    if (mig && mig->reconfigure)
      field.fail_at("plan", R"(only "jobs" have GPUs cut anew; remove mig.reconfigure from the cluster)");
    if (gpus.size() == 1 || cluster.slice_kind(cluster.gpus[gpu].type) == nullptr) continue;
    field.fail_at(
        "plan",
        fmt::format(
            R"({} is a MIG slice, and NCCL does not run across slices; train on one GPU with "dp": 1, or on whole GPUs)",
            cluster.gpu_name(gpu)));
  }
}

void read_run_length(const Field& field, Training& training) {
  if (const auto steps = field.find("steps")) training.steps = steps->large_integer(1, most_steps);
  if (const auto tokens = field.find("tokens")) {
    if (training.steps) tokens->fail("\"steps\" also gives the length of the run; keep one");
    const double per_step = static_cast<double>(training.global_batch) * training.sequence_length;
    training.steps = static_cast<std::int64_t>(std::ceil(tokens->number(1, most_steps) / per_step));
  }
  if (const auto checkpoint = field.find("checkpoint")) {
    checkpoint->allow({"interval", "cost"});
    training.checkpoint = {(*checkpoint)["interval"].quantity<Seconds>(),
                           (*checkpoint)["cost"].quantity_or_zero<Seconds>()};
    if (training.checkpoint->interval < Seconds(1))
      checkpoint->fail_at("interval", "save at most once a second; check the unit");
  }
}

std::string read_job_class(const Field& field, const Variability& variability) {
  const std::vector<std::string> names = variability.classes();
  const std::vector<std::string_view> classes(names.begin(), names.end());
  const auto chosen = field.find("class");
  if (classes.empty()) return chosen ? chosen->text() : "";
  if (!chosen && classes.size() > 1) {
    field.fail_at("class", fmt::format("the cluster's slowdowns have several classes; name one of: {}",
                                       fmt::join(classes, ", ")));
  }
  return std::string(classes[chosen ? chosen->position_in(classes) : 0]);
}

}  // namespace

Training read_training(const Field& field, const Cluster& cluster) {
  field.allow({"model", "sequence_length", "global_batch", "micro_batch", "precision", "gradient_precision",
               "attention", "framework", "optimizer", "lora", "tokens", "steps", "checkpoint", "class", "plan",
               "layer_profile"});
  Training training{.model = read_model(field["model"]), .framework = read_framework(field, cluster)};
  if (const Transformer* transformer = training.model.transformer()) {
    read_transformer_keys(field, *transformer, training);
  } else {
    refuse_transformer_keys(field);
  }
  field.read("micro_batch", training.micro_batch, 1, limits::batch);
  field.read("optimizer", training.optimizer);
  read_precisions(field, training);
  read_plan_and_batch(field, cluster, training);
  check_precision(field, training, cluster);
  check_slices(field, training, cluster);
  read_run_length(field, training);
  training.job_class = read_job_class(field, cluster.variability);
  if (const auto profile = field.find("layer_profile")) training.layer_profile = read_layer_profile(*profile, cluster);
  return training;
}

Json write_training(const Training& training, const Cluster& cluster) {
  Json json = Json::object({{"model", write_model(training.model)},
                            {"global_batch", training.global_batch},
                            {"micro_batch", training.micro_batch},
                            {"precision", name_of(training.precision)},
                            {"gradient_precision", name_of(training.gradient_precision)},
                            {"framework", training.framework.name},
                            {"optimizer", name_of(training.optimizer)}});
  if (training.model.transformer() != nullptr) {
    json.set("sequence_length", training.sequence_length).set("attention", name_of(training.attention));
  }
  if (training.lora_rank > 0) json.set("lora", Json::object({{"rank", training.lora_rank}}));
  if (training.steps) json.set("steps", training.steps);
  if (training.checkpoint) {
    json.set("checkpoint", Json::object({{"interval", exact_text(training.checkpoint->interval)},
                                         {"cost", exact_text(training.checkpoint->cost)}}));
  }
  if (!training.job_class.empty()) json.set("class", training.job_class);
  json.set("plan", write_plan(training.plan, cluster));
  if (!training.layer_profile.empty()) json.set("layer_profile", write_layer_profile(training.layer_profile));
  return json;
}

}  // namespace gputwin
