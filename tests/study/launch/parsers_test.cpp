#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>
#include <random>

#include "base/error.hpp"
#include "base/io/files.hpp"
#include "tests/study/launch/launching.hpp"
#include "workloads/training/compiler/stage_spec.hpp"
#include "workloads/training/plan.hpp"
#include "workloads/training/sharding.hpp"

namespace gputwin::study {
namespace {

using testing::HasSubstr;
using Choices = std::vector<std::pair<std::string, std::vector<std::string>>>;

struct Case {
  std::string keys;
  Scenario job;
  LaunchRecipe recipe;
};

Choices choices_for(const std::string& framework) {
  const std::string small = R"({"layers": 8, "hidden": 1024, "heads": 16, "kv_heads": 2, "ffn": 4096, "vocab": 999, )";
  return {
      {"framework", {framework}},
      {"model",
       {"llama-3.1-8b", "llama-3.2-1b", "gpt2-medium", "bert-large", "mixtral-8x7b", "mistral-7b",
        small + R"("mlp": "geglu", "bias": "qkv", "sliding_window": 256, "full_attention_layers": 3})",
        small + R"("mlp": "squared-relu", "bias": "none"})",
        small +
            R"("mlp": "swiglu", "experts": 4, "experts_per_token": 1, "expert_ffn": 512, "shared_expert_ffn": 256})"}},
      {"sequence_length", {"512", "516", "8192"}},
      {"precision", {"bf16", "bf16", "fp16", "fp8", "tf32"}},
      {"gradient_precision", {"null", "null", "bf16", "fp32"}},
      {"attention", {"null", "null", "standard"}},
      {"optimizer", {"adamw", "adamw", "sgd"}},
      {"micro_batch", {"1", "2"}},
      {"plan.tp", {"1", "2", "4"}},
      {"plan.pp", {"1", "2", "3", "4"}},
      {"plan.cp", {"1", "1", "2"}},
      {"plan.ep", {"1", "1", "2"}},
      {"plan.dp", {"1", "2", "4"}},
      {"plan.zero", {"0", "1", "1", "2", "3"}},
      {"plan.virtual_stages", {"1", "1", "2"}},
      {"plan.sequence_parallel", {"true", "false"}},
      {"plan.recompute", {"none", "selective", "full"}},
      {"plan.overlap.tp", {"false", "false", "true"}},
      {"plan.overlap.dp", {"true", "false"}},
      {"global_batch", {"96"}}};
}

/// Draws plans that gputwin takes the framework to run.
void add_cases(const std::string& framework, int count, std::vector<Case>& cases) {
  const Choices choices = choices_for(framework);
  std::mt19937 random(count);
  const auto pick = [&](const std::vector<std::string>& values) { return values[random() % values.size()]; };
  while (count > 0) {
    std::vector<std::string> keys;
    for (const auto& [key, values] : choices) keys.push_back(key + "=" + pick(values));
    const std::string nodes =
        fmt::format(R"([{{"gpu": "{}", "gpus": 8, "count": 8}}])", pick({"H100", "B200", "V100"}));
    try {
      const Scenario job = job_with(keys, nodes);
      if (!obstacle_of(job).empty()) continue;
      cases.push_back({fmt::format("{} {}", nodes, fmt::join(keys, " ")), job, recipe_of(job)});
      --count;
    } catch (const InputError&) {
      // Not every draw is a valid scenario.
      continue;
    }
  }
}

Json launch_of(const Case& tried) {
  const Training& training = training_of(tried.job);
  const PlanTraits traits = traits_of(training.plan);
  const std::map<Architecture, int> capabilities{
      {Architecture::volta, 7}, {Architecture::hopper, 9}, {Architecture::blackwell, 10}};
  Json environment = Json::object();
  for (const auto& [name, value] : tried.recipe.environment) environment.set(name, value);
  Json launch = Json::object({{"environment", environment},
                              {"compute_capability", capabilities.at(tried.job.cluster.type_of(0).architecture)},
                              {"ranks", static_cast<int>(training.plan.gpus().size())},
                              {"tp", traits.widest_tp},
                              {"pp", traits.deepest},
                              {"dp", training.plan.dp()},
                              {"sgd", training.optimizer == Optimizer::sgd}});
  return tried.recipe.config ? launch.set("config", tried.recipe.config)
                             : launch.set("arguments", tried.recipe.arguments);
}

std::vector<std::vector<int>> ranks_of_replicas(const Plan& plan) {
  const std::vector<GpuId> order = rank_order(plan);
  std::vector<std::vector<int>> replicas;
  for (const Pipeline& pipeline : plan.pipelines) {
    std::vector<int>& ranks = replicas.emplace_back();
    for (const Stage& stage : pipeline.stages) {
      for (const GpuId gpu : stage.gpus)
        ranks.push_back(static_cast<int>(std::ranges::find(order, gpu) - order.begin()));
    }
  }
  return replicas;
}

std::vector<int> layers_of_chunks(const Training& training) {
  std::vector<int> layers;
  for (const UnitRange& units :
       cut_units(training.model, training.plan.pipelines.front(), training.plan.virtual_stages)) {
    layers.push_back(layers_in(training.model, units));
  }
  return layers;
}

/// Describes the simulated run in the words of read_settings.py.
Json simulated(const Training& training) {
  const Plan& plan = training.plan;
  const Sharding sharding(training);
  const auto bytes = [](Bytes size) { return static_cast<int>(size.value()); };
  Json run = Json::object({{"dp", plan.dp()},
                           {"global_batch", training.global_batch},
                           {"zero", plan.zero},
                           {"weight_bytes", bytes(sharding.stored)},
                           {"gradient_bytes", bytes(sharding.gradient)},
                           {"replicas", ranks_of_replicas(plan)}});
  if (training.framework.name == "deepspeed") {
    return run.set("overlap_dp", plan.overlap_dp).set("reduced_bytes", bytes(sharding.reduced));
  }
  const auto& model = std::get<Transformer>(training.model.shape);
  const auto& attention = std::get<GroupedAttention>(model.blocks[0].mixer);
  const auto* experts = training.model.uniform<Experts>();
  const DenseMlp mlp = experts != nullptr ? DenseMlp{experts->width, experts->replaced.activation}
                                          : std::get<DenseMlp>(model.blocks[0].mlp);
  return run.set("layers", training.model.layers())
      .set("hidden", model.hidden)
      .set("heads", attention.heads)
      .set("kv_heads", attention.kv_heads)
      .set("head_dim", attention.head_dim)
      .set("ffn", mlp.width)
      .set("gated", mlp.gated())
      .set("experts", training.model.experts())
      .set("tied", training.model.tied_parameters() > 0)
      .set("ep", plan.ep)
      .set("sequence_parallel", plan.sequence_parallel && traits_of(plan).widest_tp > 1)
      .set("recompute", name_of(plan.recompute))
      .set("overlap_dp", plan.overlap_dp && plan.dp() * plan.cp > 1)
      .set("chunk_layers", layers_of_chunks(training));
}

/// These recipes lack a setting that their framework needs, which shows that its validation is at work.
std::vector<Case> broken_cases() {
  const Scenario split = job_with({"plan.tp=2"});
  const Scenario sgd = job_with({"framework=deepspeed", "plan.zero=1", "optimizer=sgd"});
  return {{"CUDA_DEVICE_MAX_CONNECTIONS", split, {.arguments = recipe_of(split).arguments}},
          {"zero_allow_untested_optimizer", sgd, recipe_of(job_with({"framework=deepspeed", "plan.zero=1"}))}};
}

TEST(FrameworkParsers, UnderstandTheSimulatedRun) {
  const std::filesystem::path installed = source_path("build/frameworks");
  if (!std::filesystem::exists(installed / "installed.txt")) {
    const char* in_ci = std::getenv("CI");
    ASSERT_STRNE(in_ci, "true") << "run scripts/install-frameworks first";
    GTEST_SKIP() << "no Megatron and DeepSpeed; run scripts/install-frameworks";
  }
  std::vector<Case> cases = broken_cases();
  const std::size_t broken = cases.size();
  add_cases("megatron-core", 120, cases);
  add_cases("megatron", 20, cases);
  add_cases("deepspeed", 40, cases);
  Json launches = Json::array();
  for (const Case& tried : cases) launches.push(launch_of(tried));

  const Scratch scratch;
  const Outcome read = run_program({installed / "bin/python", source_path("tests/study/launch/read_settings.py"),
                                    scratch.write("launches.json", launches.compact()), "readings.json"},
                                   scratch.path());
  ASSERT_EQ(read.status, 0) << read.err;
  const std::vector<Field> readings = Field::of_file(scratch.path("readings.json")).items();
  ASSERT_EQ(readings.size(), cases.size());
  for (std::size_t index = 0; index < cases.size(); ++index) {
    const Case& tried = cases[index];
    const std::string reading = readings[index].json().compact();
    if (index < broken) {
      EXPECT_THAT(reading, HasSubstr(tried.keys));
    } else {
      EXPECT_EQ(reading, simulated(training_of(tried.job)).compact()) << tried.keys;
    }
  }
}

}  // namespace
}  // namespace gputwin::study
