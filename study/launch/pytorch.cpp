#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/transformed.hpp"
#include "study/launch/recipe.hpp"
#include "workloads/training/plan.hpp"

namespace gputwin::study {
namespace {

bool is_narrow(Precision precision) { return element_size(precision) < element_size(Precision::fp32); }

std::string_view torch_type(Precision precision) {
  if (!is_narrow(precision)) return "torch.float32";
  return working_precision(precision) == Precision::bf16 ? "torch.bfloat16" : "torch.float16";
}

std::string attention_instruction(const Training& training, const Cluster& cluster) {
  std::map<Attention, std::set<std::string>> users;
  for (const GpuId gpu : training.plan.gpus()) {
    const GpuType& type = cluster.type_of(gpu);
    users[training.attention_on(type)].insert(printable(type.name));
  }
  std::vector<std::string> uses;
  for (const auto& [kernel, names] : users) {
    const std::string where = users.size() > 1 ? fmt::format(" on the {}", fmt::join(names, " and the ")) : "";
    uses.push_back(fmt::format("{} attention{}", kernel == Attention::standard ? "unfused" : name_of(kernel), where));
  }
  return fmt::format("Use sequences of {} tokens, and {}.", training.sequence_length, fmt::join(uses, ", and "));
}

/// Under these frameworks the user's own script builds the model.
void add_model_instructions(const Training& training, const Cluster& cluster, std::vector<std::string>& instructions) {
  if (training.model.transformer() != nullptr) instructions.push_back(attention_instruction(training, cluster));
  if (training.lora_rank > 0) {
    instructions.push_back(
        fmt::format("Freeze the model in {}, and train LoRA adapters of rank {} on the linear layers of attention and "
                    "the dense MLP.",
                    torch_type(training.precision), training.lora_rank));
  }
  if (training.precision == Precision::fp8) {
    instructions.emplace_back("Run the linear layers of the blocks in fp8, with torchao or Transformer Engine.");
  }
  if (training.plan.recompute != Recompute::none) {
    instructions.push_back(fmt::format("Put activation checkpoints around {}.",
                                       training.plan.recompute == Recompute::full ? "every layer" : "attention"));
  }
  if (training.steps) instructions.push_back(fmt::format("Train for {} steps.", *training.steps));
}

std::string_view optimizer_text(Optimizer optimizer) {
  if (optimizer == Optimizer::adamw) return "AdamW with fused=True";
  return optimizer == Optimizer::sgd ? "SGD with momentum" : "AdamW8bit of bitsandbytes";
}

Json deepspeed_config(const Training& training) {
  const Plan& plan = training.plan;
  const Pipeline& pipeline = plan.pipelines.front();
  Json config =
      Json::object({{"train_batch_size", training.global_batch},
                    {"train_micro_batch_size_per_gpu", pipeline.micro_batch},
                    {"gradient_accumulation_steps", pipeline.microbatches()},
                    {"zero_optimization", Json::object({{"stage", plan.zero}, {"overlap_comm", plan.overlap_dp}})}});
  if (is_narrow(training.precision)) config.set(name_of(training.precision), Json::object({{"enabled", true}}));
  if (is_narrow(training.gradient_precision)) {
    if (training.gradient_precision != training.precision) {
      config.set("communication_data_type", name_of(training.gradient_precision));
    }
  } else if (is_narrow(training.precision)) {
    config.set("communication_data_type", "fp32");
    config.set("data_types", Json::object({{"grad_accum_dtype", "fp32"}}));
  }
  if (plan.zero > 0 && training.optimizer != Optimizer::adamw) config.set("zero_allow_untested_optimizer", true);
  return config;
}

std::string pipeline_instruction(const Pipeline& pipeline) {
  const std::vector<int> layers = transformed(pipeline.stages, &Stage::layers);
  if (std::ranges::count(layers, layers.front()) == pipeline.depth()) {
    return fmt::format("Build a PipelineModule of {} stages, with {} layers in each.", pipeline.depth(),
                       layers.front());
  }
  return fmt::format(
      R"(Build a PipelineModule whose stages have {} layers: pad them to one length with nn.Identity, and use partition_method="uniform".)",
      fmt::join(layers, ", "));
}

std::vector<std::string> ddp_instructions(const Training& training) {
  std::vector<std::string> instructions{fmt::format(
      "Keep the trained weights in fp32, and use DistributedDataParallel with gradient_as_bucket_view=True{}.",
      training.plan.overlap_dp ? "" : " and a bucket_cap_mb that holds all the gradients")};
  if (is_narrow(training.precision)) {
    instructions.push_back(fmt::format("Run the forward pass under torch.autocast in {}{}.",
                                       torch_type(training.precision),
                                       training.precision == Precision::fp16 ? ", with a GradScaler" : ""));
  }
  if (is_narrow(training.gradient_precision)) {
    instructions.push_back(fmt::format("Register {}_compress_hook.", name_of(training.gradient_precision)));
  }
  instructions.emplace_back("Run every microbatch of a step but the last under no_sync().");
  return instructions;
}

std::vector<std::string> fsdp_instructions(const Training& training) {
  return {fmt::format("Keep the trained weights in fp32, and wrap each block{} in FSDP with {}{}.",
                      training.lora_rank > 0 ? " and each adapter" : "",
                      training.plan.zero == 3 ? "FULL_SHARD" : "SHARD_GRAD_OP",
                      training.plan.overlap_dp ? "" : " and backward_prefetch=None"),
          fmt::format("Give it MixedPrecision(param_dtype={}, reduce_dtype={}){}.", torch_type(training.precision),
                      torch_type(training.gradient_precision),
                      training.precision == Precision::fp16 ? ", and use a ShardedGradScaler" : ""),
          "Do not use no_sync(), which keeps whole gradients."};
}

}  // namespace

LaunchRecipe deepspeed_recipe(const Training& training, const Cluster& cluster) {
  const Plan& plan = training.plan;
  const PlanTraits traits = traits_of(plan);
  LaunchRecipe recipe{.config = deepspeed_config(training)};
  recipe.instructions.push_back(
      fmt::format("Give deepspeed.initialize the configuration and {}.", optimizer_text(training.optimizer)));
  if (plan.zero == 3) recipe.instructions.emplace_back("Build the model under deepspeed.zero.Init.");
  if (traits.deepest > 1) recipe.instructions.push_back(pipeline_instruction(plan.pipelines.front()));
  if (traits.widest_tp > 1) {
    recipe.instructions.push_back(fmt::format(
        "Split the layers over {} neighbouring ranks as Megatron does{}, and tell DeepSpeed their groups by {}.",
        traits.widest_tp, plan.sequence_parallel ? ", with sequence parallelism" : "",
        traits.deepest > 1 ? "the PipelineModule's topology" : "its mpu argument"));
  }
  add_model_instructions(training, cluster, recipe.instructions);
  return recipe;
}

LaunchRecipe torchrun_recipe(const Training& training, const Cluster& cluster) {
  const int zero = training.plan.zero;
  LaunchRecipe recipe{.instructions = zero >= 2 ? fsdp_instructions(training) : ddp_instructions(training)};
  recipe.instructions.push_back(fmt::format("Use {}{}.", optimizer_text(training.optimizer),
                                            zero == 1 ? ", inside a ZeroRedundancyOptimizer" : ""));
  recipe.instructions.emplace_back(
      "In each step, run ACCUMULATION_STEPS microbatches of MICRO_BATCH samples, and multiply the mean loss of each by "
      "LOSS_WEIGHT / ACCUMULATION_STEPS. A rank finds these in its environment.");
  add_model_instructions(training, cluster, recipe.instructions);
  return recipe;
}

LaunchRecipe nanotron_recipe(const Training& training) {
  const Plan& plan = training.plan;
  const Pipeline& pipeline = plan.pipelines.front();
  const auto& model = std::get<Transformer>(training.model.shape);
  // The launch rules admit only dense blocks that are all alike.
  const auto& attention = std::get<GroupedAttention>(model.blocks[0].mixer);
  const Json shape = Json::object({{"num_hidden_layers", model.blocks.size()},
                                   {"hidden_size", model.hidden},
                                   {"intermediate_size", std::get<DenseMlp>(model.blocks[0].mlp).width},
                                   {"num_attention_heads", attention.heads},
                                   {"num_key_value_heads", attention.kv_heads},
                                   {"vocab_size", model.vocab},
                                   {"max_position_embeddings", training.sequence_length},
                                   {"tie_word_embeddings", training.model.tied_parameters() > 0}});
  const Json parallelism = Json::object({{"dp", plan.dp()},
                                         {"pp", pipeline.depth()},
                                         {"tp", traits_of(plan).widest_tp},
                                         {"pp_engine", plan.schedule == Schedule::gpipe ? "afab" : "1f1b"},
                                         {"tp_mode", plan.sequence_parallel ? "REDUCE_SCATTER" : "ALL_REDUCE"},
                                         {"tp_linear_async_communication", plan.sequence_parallel},
                                         {"recompute_layer", plan.recompute == Recompute::full}});
  Json tokens = Json::object({{"sequence_length", training.sequence_length},
                              {"micro_batch_size", pipeline.micro_batch},
                              {"batch_accumulation_per_replica", pipeline.microbatches()}});
  if (training.steps) tokens.set("train_steps", *training.steps);
  const Json optimizer =
      Json::object({{"zero_stage", plan.zero}, {"accumulate_grad_in_fp32", !is_narrow(training.gradient_precision)}});
  LaunchRecipe recipe{.script = "run_train.py"};
  recipe.config = Json::object({{"model", Json::object({{"dtype", "bfloat16"}, {"model_config", shape}})},
                                {"parallelism", parallelism},
                                {"tokens", tokens},
                                {"optimizer", optimizer}});
  recipe.instructions.push_back(
      fmt::format("Merge the configuration into your own, with the optimizer {}, and add --config-file with its path.",
                  training.optimizer == Optimizer::sgd ? "sgd" : "adamW"));
  return recipe;
}

}  // namespace gputwin::study
