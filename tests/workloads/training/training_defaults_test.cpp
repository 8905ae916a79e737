#include <fmt/format.h>

#include <random>

#include "formats/scenario_format.hpp"
#include "tests/support/replay.hpp"
#include "workloads/jobs/job_model.hpp"

namespace gputwin {
namespace {

using Overrides = std::vector<std::string>;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const Training& training_of(const Scenario& scenario) { return std::get<Training>(scenario.workload); }

Scenario stored(const Scenario& scenario, const Overrides& overrides = {}) {
  return scenario_of(write_scenario(scenario).compact(), overrides);
}

Scenario gpt2(const Overrides& overrides = {}) {
  return scenario_of(R"({"cluster": {"nodes": [{"gpu": "A100", "gpus": 2}]},
      "training": {"model": "gpt2", "global_batch": 8}})",
                     overrides);
}

Scenario gpt2_on(std::string_view gpu, std::string_view framework, std::string_view precision, Overrides more = {}) {
  more.push_back(fmt::format("cluster.nodes.0.gpu={}", gpu));
  more.push_back(fmt::format("training.framework={}", framework));
  more.push_back(fmt::format("training.precision={}", precision));
  return gpt2(more);
}

TEST(DefaultAttention, IsTheKernelThatTheFrameworkHasOnTheGpu) {
  for (const auto& [gpu, framework, precision, kernel] :
       std::vector<std::array<std::string_view, 4>>{{"A100", "megatron-core", "bf16", "flash"},
                                                    {"H100", "fsdp", "fp8", "flash"},
                                                    {"A100", "megatron-core", "tf32", "standard"},
                                                    {"A100", "ddp", "fp32", "memory-efficient"},
                                                    {"V100", "ddp", "fp16", "memory-efficient"},
                                                    {"V100", "megatron-core", "fp16", "standard"},
                                                    {"T4", "deepspeed", "fp16", "standard"},
                                                    {"T4", "fsdp", "fp16", "memory-efficient"},
                                                    {"K80", "ddp", "fp32", "standard"}}) {
    SCOPED_TRACE(fmt::format("{} {} {}", gpu, framework, precision));
    const Scenario open = gpt2_on(gpu, framework, precision);
    const TrainingResult stated =
        train(gpt2_on(gpu, framework, precision, {fmt::format("training.attention={}", kernel)}));
    const TrainingResult chosen = train(open);
    EXPECT_EQ(chosen.step_time, stated.step_time);
    EXPECT_EQ(chosen.peak_memory, stated.peak_memory);
    EXPECT_EQ(testing::Value(assumptions_of(open), Contains(HasSubstr("attention"))), kernel != "flash");
  }
}

TEST(DefaultAttention, IsEachGpusOwnInAMixedPlan) {
  const auto activations = [](const std::string& attention) {
    std::vector<Bytes> by_type;
    const Scenario scenario =
        gpt2_on(R"(["A100", "V100"])", "megatron-core", "fp16", {"training.attention=" + attention});
    for (const GpuTypeResult& type : train(scenario).gpu_types) by_type.push_back(type.memory.activations);
    return by_type;
  };
  const Bytes flash = train(gpt2_on("A100", "megatron-core", "fp16")).gpu_types.at(0).memory.activations;
  const Bytes standard = activations("standard").at(1);
  EXPECT_LT(flash, standard);
  EXPECT_THAT(activations("auto"), ElementsAre(flash, standard));
}

TEST(StatedAttention, IsRefusedWhereItDoesNotExist) {
  EXPECT_THAT(refusal_of([] { gpt2_on("V100", "ddp", "fp16", {"training.attention=flash"}); }),
              AllOf(HasSubstr("no flash attention for the V100"), HasSubstr("standard, memory-efficient")));
  EXPECT_THAT(refusal_of([] { gpt2_on("V100", "ddp", "fp16", {"training.attention=flash1"}); }), HasSubstr("flash1"));
  EXPECT_THAT(refusal_of([] { gpt2_on("A100", "ddp", "tf32", {"training.attention=flash"}); }), HasSubstr("in tf32"));
  EXPECT_THAT(refusal_of([] { gpt2({"training.attention=memory-efficient"}); }), HasSubstr("megatron-core has no"));
}

TEST(StatedAttention, OfVersionOneGetsItsSubstitute) {
  const Scenario old = gpt2_on("V100", "megatron-core", "fp16", {"version=1", "training.attention=flash"});
  EXPECT_EQ(train(old).step_time,
            train(gpt2_on("V100", "megatron-core", "fp16", {"training.attention=standard"})).step_time);
  EXPECT_THAT(assumptions_of(old), Contains(HasSubstr("runs standard attention")));
  EXPECT_THAT(assumptions_of(stored(old)), Contains(HasSubstr("runs standard attention")));
  EXPECT_EQ(training_of(gpt2({"version=1", "training.attention=flash1"})).attention, Attention::flash1);
}

TEST(DefaultGradients, AreTheFrameworksOwn) {
  for (const auto& [framework, precision, gradients] :
       std::vector<std::array<std::string_view, 3>>{{"megatron-core", "bf16", "fp32"},
                                                    {"megatron-core", "fp8", "fp32"},
                                                    {"megatron-core", "fp16", "fp16"},
                                                    {"megatron", "bf16", "fp32"},
                                                    {"deepspeed", "bf16", "bf16"},
                                                    {"deepspeed", "tf32", "fp32"},
                                                    {"fsdp", "bf16", "bf16"},
                                                    {"ddp", "fp16", "fp32"},
                                                    {"nanotron", "bf16", "fp32"}}) {
    EXPECT_EQ(name_of(training_of(gpt2_on("H100", framework, precision)).gradient_precision), gradients) << framework;
  }
}

TEST(DefaultGradients, GiveMegatronEighteenBytesAWeight) {
  const auto bytes_per_weight = [](const Overrides& overrides) {
    const TrainingResult result = train(gpt2(overrides));
    const MemoryUse& memory = result.gpu_types.at(0).memory;
    return (memory.weights + memory.gradients + memory.optimizer).value() / result.parameters;
  };
  EXPECT_DOUBLE_EQ(bytes_per_weight({}), 18);
  EXPECT_DOUBLE_EQ(bytes_per_weight({"training.plan.zero=1"}), 6 + 12.0 / 2);
  EXPECT_DOUBLE_EQ(bytes_per_weight({"training.gradient_precision=bf16"}), 16);
}

Scenario resnet(const Overrides& overrides = {}) {
  return scenario_of(R"({"cluster": {"nodes": [{"gpu": ["A100", "A100", "T4", "T4"]}]},
      "training": {"model": "resnet-50", "precision": "fp16", "global_batch": 96}})",
                     overrides);
}

TEST(DefaultMicroBatch, IsAGpusWholeBatchIfThatFits) {
  EXPECT_EQ(training_of(resnet()).micro_batch, 24);
  EXPECT_EQ(training_of(resnet()).framework.name, "ddp");
  EXPECT_EQ(training_of(resnet({"training.micro_batch=1"})).micro_batch, 1);
  EXPECT_EQ(training_of(resnet({"training.plan.pp=2"})).plan.pipelines.front().microbatches(), 8);
  EXPECT_THAT(refusal_of([] {
                resnet({"training.global_batch=4096", "training.plan.pp=4", "training.plan.virtual_stages=10000"});
              }),
              HasSubstr("cannot fill"));
  EXPECT_THAT(assumptions_of(resnet()), Contains(HasSubstr(R"(give "micro_batch")")));
}

TEST(DefaultMicroBatch, IsTheLargestThatFits) {
  std::mt19937 random(7);
  const auto any_of = [&](std::initializer_list<std::string_view> values) {
    return *std::next(values.begin(), std::uniform_int_distribution<std::ptrdiff_t>(0, std::ssize(values) - 1)(random));
  };
  const std::string_view heavy = R"({"input": [64, 128, 128], "layers": [
      {"repeat": 8, "layers": [{"type": "custom", "flops": 1e9, "parameters": 6e7}]}]})";
  // This batch has so many divisors that a small error in memory changes the choice.
  constexpr int batch = 10'080;
  for (int round = 0; round < 24; ++round) {
    Overrides overrides{"cluster.nodes.0.gpu=T4", "cluster.nodes.0.gpus=4",
                        fmt::format("training.global_batch={}", 2 * batch)};
    overrides.push_back(fmt::format(
        "training.plan={}", any_of({R"({"dp": 2})", R"({"dp": 2, "zero": 2})", R"({"pp": 2})",
                                    R"({"pp": 2, "virtual_stages": 3})", R"({"pp": 2, "schedule": "zero-bubble"})"})));
    overrides.push_back(fmt::format("training.model={}", any_of({"resnet-50", "ssd", heavy})));
    overrides.push_back(fmt::format("training.framework={}", any_of({"ddp", "fsdp", "deepspeed"})));
    overrides.push_back(fmt::format("training.precision={}", any_of({"fp16", "fp32"})));
    overrides.push_back(fmt::format("training.plan.recompute={}", any_of({"none", "full"})));
    SCOPED_TRACE(testing::PrintToString(overrides));
    const Scenario scenario = resnet(overrides);
    EXPECT_TRUE(train(scenario).fits);
    const Plan& plan = training_of(scenario).plan;
    const int microbatches_in_a_round = plan.virtual_stages > 1 ? plan.pipelines.front().depth() : 1;
    int next = training_of(scenario).micro_batch + 1;
    while (batch % (next * microbatches_in_a_round) != 0) ++next;
    overrides.push_back(fmt::format("training.micro_batch={}", next));
    EXPECT_FALSE(train(resnet(overrides)).fits);
  }
}

TEST(DefaultMicroBatch, IsEachPipelinesOwn) {
  const Scenario scenario = resnet({"training.global_batch=null", R"(training.plan.pipelines=[
      {"batch": 4096, "stages": [{"gpus": "node-0:0"}]}, {"batch": 4096, "stages": [{"gpus": "node-0:2"}]},
      {"batch": 64, "micro_batch": 2, "stages": [{"gpus": "node-0:3"}]}])"});
  const std::vector<Pipeline>& pipelines = training_of(scenario).plan.pipelines;
  EXPECT_GT(pipelines[0].micro_batch, pipelines[1].micro_batch);
  EXPECT_EQ(pipelines[2].micro_batch, 2);
  EXPECT_TRUE(train(scenario).fits);
  EXPECT_EQ(train(stored(scenario)).step_time, train(scenario).step_time);
}

TEST(JobsThatTrain, GetDefaultsThatSuitEveryGpuInAnyOrder) {
  for (const std::string_view nodes : {R"([{"gpu": "A100"}, {"gpu": "T4"}])", R"([{"gpu": "T4"}, {"gpu": "A100"}])"}) {
    const Replayed run = replay(nodes, R"([
        {"id": "a", "gpus": 1, "steps": 2, "training": {"model": "resnet-50", "precision": "fp16", "global_batch": 4096}},
        {"id": "b", "gpus": 1, "steps": 2, "training": {"model": "gpt2", "precision": "fp16", "global_batch": 4}}])");
    EXPECT_EQ(run.jobs().at(0).model->forms.front().training.micro_batch,
              training_of(resnet({"training.global_batch=16384"})).micro_batch);
    EXPECT_THAT(run.starts(), ElementsAre(0, 0));
    EXPECT_THAT(assumptions_of(run.scenario), Contains(HasSubstr("no flash attention for the T4")));
  }
}

TEST(JobsThatTrain, StayElasticWithADefaultMicroBatch) {
  const Scenario scenario = scenario_of(R"({"cluster": {"nodes": [{"gpu": "A100", "gpus": 4}]},
      "jobs": [{"gpus": 1, "max_gpus": 4, "steps": 2, "training": {"model": "resnet-50", "global_batch": 64}}]})");
  std::vector<int> sizes;
  for (const auto& form : std::get<JobList>(scenario.workload).jobs.at(0).model->forms)
    sizes.push_back(form.training.micro_batch);
  EXPECT_THAT(sizes, ElementsAre(64, 32, 16));
}

TEST(TrainingGuesses, AreListedUntilTheyAreStated) {
  const auto keys = [](const Scenario& scenario) {
    std::vector<std::string> guessed;
    for (const Assumption& guess : training_of(scenario).assumed) guessed.push_back(guess.key);
    return guessed;
  };
  EXPECT_THAT(keys(gpt2()), ElementsAre("framework", "sequence_length", "micro_batch"));
  EXPECT_THAT(keys(stored(gpt2())), ElementsAre("framework", "sequence_length", "micro_batch"));
  EXPECT_THAT(keys(stored(gpt2(), {"training.micro_batch=2"})), ElementsAre("framework", "sequence_length"));
  EXPECT_THAT(keys(gpt2({"training.framework=ddp", "training.sequence_length=64", "training.micro_batch=1"})),
              IsEmpty());
}

TEST(NodeFailures, AddToThoseOfGpusForTheNodesInUse) {
  const auto run_with = [](std::string_view failures) {
    const Scenario scenario = gpt2({"cluster.nodes.0.count=5", "training.plan.dp=8", "training.steps=10000000",
                                    R"(training.checkpoint={"interval": "1h", "cost": "60s"})",
                                    fmt::format(R"(cluster.failures={{{}, "repair": "1h"}})", failures)});
    EXPECT_THAT(scenario.warnings, IsEmpty());
    return train(scenario).whole_run.value_or(WholeRun());
  };
  const WholeRun of_gpus = run_with(R"("gpu_mtbf": "200h")");
  EXPECT_GT(of_gpus.expected_failures, 1);
  EXPECT_NEAR(run_with(R"("node_mtbf": "100h")").time / of_gpus.time, 1, 1e-9);
  EXPECT_NEAR(run_with(R"("node_mtbf": "200h", "gpu_mtbf": "400h")").time / of_gpus.time, 1, 1e-9);
}

TEST(LayerProfiles, ApplyOnlyToWhatTheyMeasured) {
  const Scratch scratch;
  const std::string profile = "training.layer_profile=" +
                              scratch.write("layers.csv",
                                            "GPU,TP,Micro batch,Sequence length,Precision,Part,forward_s,backward_s\n"
                                            "A100,1,1,512,bf16,block,1,2\nA100,1,1,256,bf16,block,0.5,1\n");
  constexpr double passes = 12 * 4;
  EXPECT_NEAR(train(gpt2({profile, "training.sequence_length=512"})).step_time.value() / (passes * 3), 1, 0.02);
  EXPECT_NEAR(train(gpt2({profile, "training.sequence_length=256"})).step_time.value() / (passes * 1.5), 1, 0.02);
  for (const std::string other : {"training.sequence_length=1024", "training.precision=fp16", "training.plan.cp=2"}) {
    const Scenario scenario = gpt2({"training.sequence_length=512", other, profile});
    EXPECT_EQ(train(scenario).step_time, train(gpt2({"training.sequence_length=512", other})).step_time) << other;
    EXPECT_THAT(assumptions_of(scenario), Contains(HasSubstr("layer_profile has no block row"))) << other;
    EXPECT_THAT(assumptions_of(scenario), Not(Contains(HasSubstr("was measured on")))) << other;
  }
}

TEST(LayerProfiles, MayNameTheLengthAsTheFrameworksDo) {
  const Scratch scratch;
  for (const std::string_view title : {"seq_len", "Seq Length", "seqlen"}) {
    const std::string profile =
        "training.layer_profile=" +
        scratch.write("layers.csv", fmt::format("gpu,tp,micro_batch,{},part,forward_s,backward_s\n"
                                                "A100,1,1,512,block,1,2\n",
                                                title));
    EXPECT_EQ(train(gpt2({profile})).step_time, train(gpt2()).step_time) << title;
    EXPECT_GT(train(gpt2({profile, "training.sequence_length=512"})).step_time, Seconds(12 * 4 * 3)) << title;
  }
}

TEST(LayerProfiles, OfAJobSayWhereTheyDoNotApply) {
  const auto assumed_at = [](int length) {
    return assumptions_of(scenario_of(
        R"({"cluster": {"nodes": [{"gpu": "A100"}]}, "jobs": [{"gpus": 1, "steps": 2, "training": {
            "model": "gpt2", "global_batch": 1, "sequence_length": )" +
        std::to_string(length) + R"(, "layer_profile": [{"gpu": "A100", "tp": 1, "micro_batch": 1,
            "sequence_length": 512, "part": "block", "forward_s": 1, "backward_s": 2}]}}]})"));
  };
  EXPECT_THAT(assumed_at(1024), Contains(HasSubstr("layer_profile has no block row")));
  EXPECT_THAT(assumed_at(512), Not(Contains(HasSubstr("layer_profile"))));
}

TEST(SequenceLength, BeyondTheLearnedPositionsIsPointedOut) {
  EXPECT_THAT(assumptions_of(gpt2({"training.sequence_length=2048"})), Contains(HasSubstr("learns 1024 positions")));
  EXPECT_THAT(assumptions_of(gpt2({"training.sequence_length=1024"})), Not(Contains(HasSubstr("positions"))));
}

TEST(LayerProfiles, WithoutALengthKeepTheOneThatTheyWereStoredWith) {
  const Scenario scenario = gpt2({R"(training.layer_profile=[
      {"gpu": "A100", "tp": 1, "micro_batch": 1, "part": "block", "forward_s": 1, "backward_s": 2}])"});
  EXPECT_THAT(assumptions_of(scenario), Contains(HasSubstr("was measured on sequences of 1024 tokens")));
  EXPECT_EQ(train(stored(scenario)).step_time, train(scenario).step_time);
  EXPECT_EQ(train(stored(scenario, {"training.sequence_length=128"})).step_time,
            train(gpt2({"training.sequence_length=128"})).step_time);
}

TEST(ModelFolders, NeedNoSlash) {
  const Scratch scratch;
  static_cast<void>(scratch.write("mine/config.json", R"({"model_type": "gpt2", "n_layer": 3})"));
  const Scenario scenario = open_scenario(scratch.write("s.json", R"({"cluster": {"nodes": [{"gpu": "A100"}]},
      "training": {"model": "mine", "global_batch": 1}})"));
  EXPECT_EQ(training_of(scenario).model.layers(), 3);
}

TEST(SlowdownFiles, TakeNoPlaceOrRemarkForAClass) {
  const Scratch scratch;
  const auto classes = [&](std::string_view header) {
    const std::string file = scratch.write("slow.csv", fmt::format("gpu,{}\n0,3,1\n1,3,1.25\n", header));
    return scenario_of(
               R"({"cluster": {"nodes": [{"gpu": "A100", "gpus": 2}]}, "collective": {"op": "all_reduce", "bytes": 8}})",
               {"cluster.variability.file=" + file})
        .cluster.variability.classes();
  };
  for (const std::string_view place :
       {"node", "Node ID", "rack_no", "LocalRank", "slot #", "pci.bus_id", "Unnamed: 0", "board", "shelf_no", "nid"}) {
    EXPECT_THAT(classes(fmt::format("{},compute", place)), ElementsAre("compute")) << place;
  }
  EXPECT_THAT(classes("age_years,slowdown"), ElementsAre("slowdown"));
  EXPECT_THAT(classes("age_years,slow-down"), ElementsAre("slow-down"));
  EXPECT_THAT(classes("memory,compute"), ElementsAre("compute", "memory"));
  EXPECT_THAT(refusal_of([&] { classes("node,rack"); }), HasSubstr(R"(add one named "slowdown")"));
}

}  // namespace
}  // namespace gputwin
