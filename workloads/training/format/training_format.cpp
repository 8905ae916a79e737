#include "workloads/training/format/training_format.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/io/assumption_format.hpp"
#include "base/io/quantity_text.hpp"
#include "base/io/values.hpp"
#include "base/io/version.hpp"
#include "base/limits.hpp"
#include "hardware/catalogue/calibration.hpp"
#include "hardware/catalogue/catalogue.hpp"
#include "workloads/model/format/model_format.hpp"
#include "workloads/training/format/layer_profile_format.hpp"
#include "workloads/training/format/micro_batch_format.hpp"
#include "workloads/training/format/plan_format.hpp"
#include "workloads/training/plan.hpp"

namespace gputwin::inline workloads {
namespace {

constexpr std::int64_t most_steps = 1'000'000'000'000'000;

/// Megatron, which trains most large transformers, has no convolutions.
std::string_view usual_framework(const Model& model) {
  return model.transformer() != nullptr ? "megatron-core" : "ddp";
}

void read_framework(const Field& field, const Cluster& cluster, Training& training) {
  const std::vector<Framework>& known = catalogue::frameworks();
  Framework& framework = training.framework;
  if (const auto name = field.find("framework")) {
    std::vector<std::string_view> names;
    std::ranges::copy(known | std::views::transform(&Framework::name), std::back_inserter(names));
    framework = known[name->position_in(names)];
  } else {
    framework = *std::ranges::find(known, usual_framework(training.model), &Framework::name);
    assume(training.assumed, "framework",
           fmt::format(R"(a {} is trained with {}; give "framework")",
                       training.model.transformer() != nullptr ? "transformer" : "layer list", framework.name));
  }
  if (on_cpu_cores(cluster)) use_runner(framework, cluster);
  for (const Profile& profile : cluster.calibration) profile.apply_to(framework.name, framework.constants);
}

void read_sequence_length(const Field& field, const Transformer& model, Training& training) {
  if (const auto length = field.find("sequence_length")) {
    training.sequence_length = length->integer(1, limits::dimension);
    return;
  }
  if (model.context == 0) {
    field.fail_at("sequence_length", "the model does not say what length it trains at; give the tokens per sequence");
  }
  training.sequence_length = model.context;
  if (field["model"].is_object() && field["model"].has("context")) return;
  assume(training.assumed, "sequence_length",
         fmt::format(R"({} trains on sequences of {} tokens; give "sequence_length")", printable(training.model.name),
                     model.context));
}

void read_transformer_keys(const Field& field, Transformer& model, Training& training) {
  read_sequence_length(field, model, training);
  field.read("attention", training.attention);
  if (const auto head = field.find("head")) {
    model.head = head->choice<Head>();
    std::erase_if(training.assumed, [](const Assumption& guess) { return guess.key == "model.head"; });
  }
  if (const auto lora = field.find("lora")) {
    lora->allow({"rank"});
    training.lora_rank = (*lora)["rank"].integer(1, model.hidden);
  }
}

void refuse_transformer_keys(const Field& field) {
  for (const std::string_view key : {"sequence_length", "attention", "head", "lora", "layer_profile"}) {
    if (field.has(key)) field.fail_at(key, "this applies to transformers and the model is a layer list; remove it");
  }
  if (field.has("tokens")) field.fail_at("tokens", "a layer list has no tokens; give \"steps\"");
}

void read_precisions(const Field& field, Training& training) {
  field.read("precision", training.precision);
  const Precision working = working_precision(training.precision);
  const bool full = training.framework.reduces_in_fp32 || working == Precision::tf32 ||
                    (training.framework.reduces_bf16_in_fp32 && working == Precision::bf16);
  training.gradient_precision = full ? Precision::fp32 : working;
  field.read("gradient_precision", training.gradient_precision);
}

void check_precision(const Field& field, const Training& training, const GpuTypes& types) {
  const auto lacking = [&](Precision precision) -> const GpuType* {
    for (const GpuType* gpu : types) {
      if (!gpu->supports(precision)) return gpu;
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

const GpuType* first_without(Attention kernel, const Training& training, const GpuTypes& types) {
  const auto found =
      std::ranges::find_if(types, [&](const GpuType* gpu) { return !training.has_attention(kernel, *gpu); });
  return found == types.end() ? nullptr : *found;
}

/// Version 1 let any GPU run any kernel, and stored "flash" where nobody had asked for it. "auto" is flash wherever
/// that exists, so it also takes its place for the sake of GPUs that only another plan would use.
void migrate_attention(const Cluster& cluster, GpuChoice choice, Training& training) {
  const bool any_gpu = choice == GpuChoice::by_scheduler || training.attention == Attention::flash;
  const GpuTypes types = any_gpu ? all_gpu_types(cluster) : gpu_types_in(training.plan, cluster);
  if (first_without(training.attention, training, types) != nullptr) training.attention = Attention::automatic;
}

void check_attention(const Field& field, const Training& training, const GpuTypes& types) {
  const GpuType* gpu = first_without(training.attention, training, types);
  if (gpu == nullptr) return;
  std::vector<std::string_view> common;
  for (std::size_t i = 0; i < attention_names.size(); ++i) {
    if (first_without(static_cast<Attention>(i), training, types) == nullptr) common.push_back(attention_names.at(i));
  }
  field.fail_at("attention", fmt::format("{} has no {} attention for the {} in {}; remove this key, or use one of: {}",
                                         training.framework.name, name_of(training.attention), gpu->name,
                                         name_of(training.precision), fmt::join(common, ", ")));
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
  if (const auto checkpoint = field.find("checkpoint")) training.checkpoint = training_checkpoint().read(*checkpoint);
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

Training read_training(const Field& field, const Cluster& cluster, GpuChoice choice) {
  field.allow({"model", "head", "sequence_length", "global_batch", "micro_batch", "precision", "gradient_precision",
               "attention", "framework", "optimizer", "lora", "tokens", "steps", "checkpoint", "class", "plan",
               "layer_profile", "assumed"});
  Training training{.assumed = read_assumptions(field)};
  training.model = read_model(field["model"], training.assumed);
  read_framework(field, cluster, training);
  if (auto* transformer = std::get_if<Transformer>(&training.model.shape)) {
    read_transformer_keys(field, *transformer, training);
  } else {
    refuse_transformer_keys(field);
  }
  field.read("micro_batch", training.micro_batch, 1, limits::batch);
  field.read("optimizer", training.optimizer);
  read_precisions(field, training);
  read_plan_and_batch(field, cluster, training);
  choose_micro_batches(field, cluster, choice, training);
  check_passes(field, training);
  if (scenario_version_of(field) == 1) migrate_attention(cluster, choice, training);
  const GpuTypes types = gpu_types_in(training.plan, cluster);
  check_precision(field, training, types);
  check_attention(field, training, types);
  check_slices(field, training, cluster);
  read_run_length(field, training);
  training.job_class = read_job_class(field, cluster.variability);
  if (const auto profile = field.find("layer_profile")) read_layer_profile(*profile, cluster, training);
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
  if (training.checkpoint) json.set("checkpoint", training_checkpoint().write(*training.checkpoint));
  if (!training.job_class.empty()) json.set("class", training.job_class);
  json.set("plan", write_plan(training.plan, cluster));
  if (!training.layer_profile.empty()) json.set("layer_profile", write_layer_profile(training.layer_profile));
  write_assumptions(json, training.assumed);
  return json;
}

Schema training_schema() { return schemas::literal(Json::object()); }

}  // namespace gputwin::inline workloads
