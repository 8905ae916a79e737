#include "base/io/ranges.hpp"
#include "formats/scenario_format.hpp"
#include "tests/support/support.hpp"

namespace gputwin {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view base = R"({
  "cluster": {"nodes": [{"name": "a", "count": 2, "preset": "dgx-h100"}]},
  "training": {"model": "llama-2-7b", "global_batch": 64}})";

Plan plan_of(const std::vector<std::string>& overrides) {
  return std::get<Training>(scenario_of(base, overrides).workload).plan;
}

TEST(Plans, TakeGpusWithTensorRanksFastest) {
  const Plan plan = plan_of({"training.plan.tp=2", "training.plan.cp=2", "training.plan.pp=2"});
  ASSERT_EQ(plan.dp(), 2);
  EXPECT_THAT(plan.pipelines[1].stages[0].gpus, ElementsAre(4, 5, 6, 7));
  EXPECT_THAT(plan.pipelines[0].stages[1].gpus, ElementsAre(8, 9, 10, 11));
  EXPECT_EQ(plan.pipelines[0].microbatches(), 32);
}

TEST(Plans, GiveTheFewerLayersToTheLastStageThenTheFirst) {
  EXPECT_THAT(even_split(11, 4), ElementsAre(3, 3, 3, 2));
  EXPECT_THAT(even_split(10, 4), ElementsAre(2, 3, 3, 2));
  EXPECT_THAT(even_split(9, 4), ElementsAre(2, 3, 2, 2));
}

TEST(Plans, FollowTheHabitsOfTheFramework) {
  EXPECT_EQ(plan_of({"training.framework=fsdp"}).zero, 3);
  EXPECT_FALSE(plan_of({"training.framework=deepspeed"}).overlap_dp);
  EXPECT_EQ(plan_of({"training.plan.pp=2", "training.plan.virtual_stages=2"}).schedule, Schedule::interleaved);
}

TEST(Scenarios, AreRefusedWithThePlaceTheValueAndTheMend) {
  const std::string one_stage = R"(training.plan.pipelines=[{"batch": 64, "stages": [{"gpus": ["a-0:0-1"]}]}])";
  const std::vector<std::tuple<std::vector<std::string>, std::string, std::string>> faults{
      {{"training.micro_bach=2"}, "training.micro_bach = 2", "did you mean \"micro_batch\"?"},
      {{"training.global_batch=70"}, "training.global_batch = 70", "use 64 or 80"},
      {{"training.global_batch=null"}, "training.global_batch (not given)", "required"},
      {{"training.micro_batch=1.5"}, "training.micro_batch = 1.5", "whole number"},
      {{"training.model=lama-2-7b"}, "training.model = \"lama-2-7b\"", "\"llama-2-7b\""},
      {{"training.plan.tp=3"}, "training.plan.tp = 3", "1, 2, 4, 8, 16, 32"},
      {{"training.plan.dp=32"}, "training.plan = ", "needs 32 GPUs and the cluster has 16"},
      {{"training.plan.ep=2"}, "training.plan.ep = 2", "no experts"},
      {{"training.plan.stage_layers=[16,15]"}, "stage_layers = [16,15]", "model's 32 layers"},
      {{"training.plan.virtual_stages=2"}, "virtual_stages = 2", "needs a pipeline"},
      {{"training.tokens=1e9", "training.steps=5"}, "training.tokens", "keep one"},
      {{"cluster.nodes.0.gpu=V100"},
       "training.precision (not given)",
       "has no bf16; set a precision that every GPU in the plan has: fp32, fp16"},
      {{"cluster.nodes.0.gpu=H1000"}, "cluster.nodes.0.gpu = \"H1000\"", "\"H100\""},
      {{"cluster.nodes.0.nic_bandwidth=400"}, "nic_bandwidth = 400", "ambiguous"},
      {{"cluster.nodes.0.count=1000000"}, "count = 1000000", "use fewer"},
      {{"cluster.nodes.0.count=0"}, "cluster.nodes = ", "no GPU"},
      {{"cluster.nodes.0.power_limit=10W"}, "power_limit = \"10W\"", "when idle"},
      {{"cluster.nodes.0.gpu=RTX-4090", "cluster.nodes.0.interconnect=nvlink"}, "interconnect", "has no NVLink"},
      {{"cluster.network.oversubscription=2"}, "nodes_per_leaf (not given)", "share a leaf"},
      {{R"(cluster.calibration={"gpus": {"H100": {"memory_share": 2}}})"}, "memory_share = 2", "to 1"},
      {{one_stage, "training.plan.tp=2"}, "training.plan.tp = 2", "remove one"},
      {{one_stage, "training.plan.pipelines.0.stages.0.gpus.1=a-0:1-2"}, "gpus.1", "a-0:1 is used twice"},
      {{one_stage, "training.plan.pipelines.0.stages.0.gpus.0=a-2:0"}, "gpus.0", "a-0 to a-1"},
      {{one_stage, "training.global_batch=65"}, "global_batch = 65", "add up to 64"},
      {{"version=3", "novelty=1"}, "version = 3", "newer gputwin"},
  };
  for (const auto& [overrides, place, mend] : faults) {
    EXPECT_THAT(refusal_of([&] { scenario_of(base, overrides); }),
                AllOf(HasSubstr("test.json: "), HasSubstr(place), HasSubstr(mend)));
  }
}

TEST(Scenarios, AskNoPrecisionOfIdleGpus) {
  EXPECT_EQ(plan_of({R"(cluster.nodes.1={"gpu": "K80"})", "training.plan.dp=16"}).gpus().size(), 16);
}

TEST(Scenarios, DescribeCustomGpus) {
  const Scenario scenario = scenario_of(base, {R"(cluster.nodes.0.gpu={"base": "H100", "memory": "40GiB"})",
                                               R"(cluster.calibration={"gpus": {"h100": {"memory_share": 0.5}}})"});
  const GpuType& gpu = scenario.cluster.type_of(0);
  EXPECT_EQ(gpu.memory, gibibytes(40));
  EXPECT_EQ(gpu.peak(Precision::bf16), FlopRate(989e12));
  EXPECT_EQ(gpu.constants.memory_share, 0.5);
}

TEST(Scenarios, FindFilesFromTheFileThatNamesThem) {
  const Scratch scratch;
  EXPECT_FALSE(scratch.write("site/slow.csv", "gpu,llm\n1,1.5\n0,1\n").empty());
  EXPECT_FALSE(
      scratch.write("site/cluster.json", R"({"nodes": [{"gpu": "A100"}], "variability": {"file": "slow.csv"}})")
          .empty());
  const auto path =
      scratch.write("s.json", R"({"cluster": "site/cluster.json", "training": {"model": "gpt2", "global_batch": 2}})");
  EXPECT_THAT(open_scenario(path, {"cluster.nodes.0.gpus=2"}).cluster.slowdowns("llm", 0), ElementsAre(1, 1.5));
  EXPECT_THAT(refusal_of([&] { open_scenario(path); }), HasSubstr("slow.csv: line 2: gpu = \"1\""));
}

TEST(HostLists, ExpandAsInSlurm) {
  using Hosts = std::vector<std::string>;
  EXPECT_EQ(expand_hosts("g[08-10,12],r[1-2]n[1]", 9), (Hosts{"g08", "g09", "g10", "g12", "r1n1", "r2n1"}));
  for (const char* broken : {"g[1-", "g[3-1]", "g[1-999999999]", "", "g]"})
    EXPECT_FALSE(expand_hosts(broken, 9)) << broken;
}

}  // namespace
}  // namespace gputwin
