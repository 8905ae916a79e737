#include "study/plan/launch.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "strategy/training/units.hpp"
#include "study/plan/traits.hpp"

namespace gputwin {
namespace {

/// Each is a condition, and the reason that it gives.
std::string first_reason(std::initializer_list<std::pair<bool, std::string_view>> reasons) {
  const auto* found = std::ranges::find(reasons, true, &std::pair<bool, std::string_view>::first);
  return found == reasons.end() ? "" : std::string(found->second);
}

std::string grid_obstacle(const PlanTraits& traits) {
  return first_reason({{!traits.one_shape, "it has one tp and one pp for all, and these pipelines or stages differ"},
                       {!traits.equal_batches, "it gives every replica the same batch, and these differ"},
                       {!traits.same_cuts, "it cuts every pipeline alike, and these differ"}});
}

std::string megatron_obstacle(const Transformer& model, const Plan& plan, const PlanTraits& traits) {
  const int tp = traits.widest_tp;
  const bool has_schedule = plan.schedule == Schedule::one_f_one_b || plan.schedule == Schedule::interleaved;
  return first_reason(
      {{!has_schedule, "its schedules are 1f1b and interleaved"},
       {plan.zero >= 2, "its distributed optimizer is ZeRO 1, and this plan shards more"},
       {model.kv_heads % tp != 0, "tp must divide the key-value heads"},
       {tp > 1 && model.experts > 0 && !plan.sequence_parallel, "experts under tp need sequence parallelism"},
       {tp > 1 && plan.overlap_tp && !plan.sequence_parallel, "tp overlap needs sequence parallelism"}});
}

std::string deepspeed_obstacle(const Plan& plan, const PlanTraits& traits) {
  return first_reason(
      {{traits.deepest > 1 && plan.schedule != Schedule::one_f_one_b, "its pipeline schedule is 1f1b"},
       {traits.deepest > 1 && plan.zero >= 2, "its pipelines do not combine with ZeRO 2 or 3"},
       {!traits.even_cuts, "its configuration has no key for uneven layer cuts"},
       {plan.cp > 1 || plan.ep > 1, "its configuration has no key for cp or ep as they are simulated"}});
}

std::string torchrun_obstacle(const Plan& plan, const PlanTraits& traits) {
  const bool splits_model = traits.deepest > 1 || traits.widest_tp > 1 || plan.cp > 1 || plan.ep > 1;
  return first_reason({{splits_model, "each of its ranks runs the whole model, and this plan splits it"},
                       {plan.zero >= 2 && !traits.equal_microbatch_counts,
                        "FSDP needs the same number of microbatches on every rank"}});
}

/// Megatron's spelling of the virtual stages: E is the embedding, t a block and L the loss.
std::string stage_layout(const Model& model, const Plan& plan) {
  std::vector<std::string> stages;
  for (const UnitRange& units : cut_units(model, plan.pipelines.front(), plan.virtual_stages)) {
    const bool first = stages.empty();
    const bool last = units.end == unit_count(model);
    const int blocks = units.end - units.first - (first ? 1 : 0) - (last ? 1 : 0);
    stages.push_back(
        fmt::format("{}{}{}", first ? "E" : "", blocks > 0 ? fmt::format("t*{}", blocks) : "", last ? "L" : ""));
  }
  return fmt::format("{}", fmt::join(stages, "|"));
}

}  // namespace

std::optional<Launcher> launcher_of(const Framework& framework) {
  if (framework.name.starts_with("megatron")) return Launcher::megatron;
  if (framework.name == "deepspeed") return Launcher::deepspeed;
  if (framework.name == "ddp" || framework.name == "fsdp") return Launcher::torchrun;
  return std::nullopt;
}

std::string launch_obstacle(Launcher launcher, const Training& training) {
  const bool megatron = launcher == Launcher::megatron;
  return first_reason(
      {{megatron && training.model.transformer() == nullptr, "it trains transformers, and this model is a layer list"},
       {megatron && training.lora_rank > 0, "its arguments do not cover LoRA"},
       {megatron && training.optimizer == Optimizer::adamw_8bit, "its arguments do not cover adamw-8bit"},
       {launcher == Launcher::deepspeed && training.precision == Precision::fp8,
        "its configuration has no key for fp8"}});
}

std::string launch_obstacle(Launcher launcher, const Training& training, const Plan& plan) {
  if (std::string reason = launch_obstacle(launcher, training); !reason.empty()) return reason;
  const PlanTraits traits = traits_of(plan);
  if (launcher == Launcher::torchrun) return torchrun_obstacle(plan, traits);
  if (std::string reason = grid_obstacle(traits); !reason.empty()) return reason;
  return launcher == Launcher::megatron ? megatron_obstacle(*training.model.transformer(), plan, traits)
                                        : deepspeed_obstacle(plan, traits);
}

std::vector<std::string> megatron_arguments(const Training& training, const Plan& plan) {
  const Pipeline& pipeline = plan.pipelines.front();
  const PlanTraits traits = traits_of(plan);
  const bool regular = traits.even_cuts && training.model.layers() % (pipeline.depth() * plan.virtual_stages) == 0;
  const bool has_replicas = plan.dp() * plan.cp > 1;
  const Precision working = working_precision(training.precision);
  std::vector<std::string> arguments;
  const auto add = [&](bool applies, std::string_view option, const auto&... values) {
    if (applies) arguments.push_back((std::string(option) + ... + fmt::format(" {}", values)));
  };
  add(true, "--tensor-model-parallel-size", traits.widest_tp);
  add(true, "--pipeline-model-parallel-size", pipeline.depth());
  add(!regular, "--pipeline-model-parallel-layout", "'" + stage_layout(training.model, plan) + "'");
  add(regular && plan.virtual_stages > 1, "--num-virtual-stages-per-pipeline-rank", plan.virtual_stages);
  add(plan.cp > 1, "--context-parallel-size", plan.cp);
  add(plan.ep > 1, "--expert-model-parallel-size", plan.ep);
  add(plan.sequence_parallel && traits.widest_tp > 1, "--sequence-parallel");
  add(plan.overlap_tp && traits.widest_tp > 1, "--tp-comm-overlap");
  add(true, "--micro-batch-size", pipeline.micro_batch);
  add(true, "--global-batch-size", training.global_batch);
  add(true, "--seq-length", training.sequence_length);
  add(plan.zero == 1, "--use-distributed-optimizer");
  add(plan.overlap_dp && has_replicas, "--overlap-grad-reduce");
  add(plan.overlap_dp && has_replicas && plan.zero == 1 && training.framework.overlaps_weight_gather,
      "--overlap-param-gather");
  add(plan.recompute != Recompute::none, "--recompute-granularity", name_of(plan.recompute));
  add(plan.recompute == Recompute::full, "--recompute-method", "uniform");
  add(plan.recompute == Recompute::full, "--recompute-num-layers", 1);
  add(working == Precision::bf16, "--bf16");
  add(working == Precision::fp16, "--fp16");
  add(training.precision == Precision::fp8, "--fp8-format", "hybrid");
  add(working == Precision::bf16 && training.gradient_precision == Precision::bf16, "--grad-reduce-in-bf16");
  add(working == Precision::fp16 && training.gradient_precision == Precision::fp32,
      "--accumulate-allreduce-grads-in-fp32");
  add(training.optimizer == Optimizer::sgd, "--optimizer", "sgd");
  return arguments;
}

Json deepspeed_config(const Training& training, const Plan& plan) {
  const Pipeline& pipeline = plan.pipelines.front();
  Json config =
      Json::object({{"train_batch_size", training.global_batch},
                    {"train_micro_batch_size_per_gpu", pipeline.micro_batch},
                    {"gradient_accumulation_steps", pipeline.microbatches()},
                    {"zero_optimization", Json::object({{"stage", plan.zero}, {"overlap_comm", plan.overlap_dp}})}});
  if (training.precision == Precision::bf16 || training.precision == Precision::fp16) {
    config.set(name_of(training.precision), Json::object({{"enabled", true}}));
    if (training.gradient_precision == Precision::fp32) config.set("communication_data_type", "fp32");
  }
  return config;
}

double loss_weight(const Training& training, const Plan& plan, const Pipeline& pipeline) {
  return 1.0 * pipeline.batch * plan.dp() / training.global_batch;
}

}  // namespace gputwin
