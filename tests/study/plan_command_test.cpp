#include <fmt/ranges.h>

#include "core/io/files.hpp"
#include "study/plan/launch.hpp"
#include "tests/support/support.hpp"

namespace gputwin {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr std::string_view launched_job = R"({
  "cluster": {"nodes": [{"name": "n", "preset": "dgx-h100"}]},
  "training": {"model": "llama-3.1-8b", "sequence_length": 4096, "global_batch": 64}})";

Training job_with(const std::string& plan) {
  return std::get<Training>(scenario_of(launched_job, {"training.plan=" + plan}).workload);
}

TEST(Launch, WritesMegatronsArguments) {
  const auto arguments = [](const std::string& plan) {
    const Training job = job_with(plan);
    EXPECT_EQ(launch_obstacle(Launcher::megatron, job, job.plan), "");
    return fmt::format("{}", fmt::join(megatron_arguments(job, job.plan), " "));
  };
  EXPECT_EQ(arguments(R"({"tp": 2, "pp": 2, "virtual_stages": 4, "zero": 1, "sequence_parallel": true})"),
            "--tensor-model-parallel-size 2 --pipeline-model-parallel-size 2 --num-virtual-stages-per-pipeline-rank 4 "
            "--sequence-parallel --micro-batch-size 1 --global-batch-size 64 --seq-length 4096 "
            "--use-distributed-optimizer --overlap-grad-reduce --overlap-param-gather --bf16 --grad-reduce-in-bf16");
  EXPECT_THAT(arguments(R"({"stage_layers": [0, 20, 12], "dp": 2, "recompute": "full"})"),
              AllOf(HasSubstr("-layout 'E|t*20|t*12L'"), HasSubstr("--recompute-granularity full --recompute-method")));
  EXPECT_THAT(arguments(R"({"stage_layers": [11, 21], "virtual_stages": 2})"), HasSubstr("'Et*5|t*11|t*6|t*10L'"));
}

TEST(Launch, WritesDeepSpeedsConfiguration) {
  const Training job = job_with(R"({"zero": 2, "overlap": {"dp": false}})");
  EXPECT_EQ(deepspeed_config(job, job.plan).compact(),
            R"({"train_batch_size":64,"train_micro_batch_size_per_gpu":1,"gradient_accumulation_steps":8,)"
            R"("zero_optimization":{"stage":2,"overlap_comm":false},"bf16":{"enabled":true}})");
}

TEST(Launch, WeighsLossesSoThatEverySampleCountsTheSame) {
  const Training job = job_with(R"({"pipelines": [{"batch": 40, "stages": [{"gpus": "n-0:0"}]},
      {"batch": 15, "stages": [{"gpus": "n-0:1"}]}, {"batch": 9, "stages": [{"gpus": "n-0:2"}]}]})");
  EXPECT_EQ(launch_obstacle(Launcher::torchrun, job, job.plan), "");
  EXPECT_THAT(launch_obstacle(Launcher::megatron, job, job.plan), HasSubstr("same batch"));
  for (const Pipeline& pipeline : job.plan.pipelines) {
    EXPECT_DOUBLE_EQ(loss_weight(job, job.plan, pipeline) / pipeline.batch / 3, 1.0 / 64);
  }
}

TEST(Launch, SaysWhyNot) {
  const auto why_not = [](Launcher launcher, const std::string& plan) {
    const Training job = job_with(plan);
    return launch_obstacle(launcher, job, job.plan);
  };
  EXPECT_THAT(why_not(Launcher::megatron, R"({"zero": 3})"), HasSubstr("ZeRO 1"));
  EXPECT_THAT(why_not(Launcher::megatron, R"({"pp": 2, "schedule": "zero-bubble"})"), HasSubstr("schedules"));
  EXPECT_THAT(why_not(Launcher::deepspeed, R"({"pp": 2, "zero": 2})"), HasSubstr("ZeRO 2"));
  EXPECT_THAT(why_not(Launcher::torchrun, R"({"tp": 2})"), HasSubstr("whole model"));
}

Outcome plan_example(std::vector<std::string> options) {
  options.insert(options.begin(), {"plan", source_path("scenarios/plan/consumer-ethernet.json"), "--effort", "0.05"});
  return run_gputwin(options);
}

TEST(PlanCommand, WritesAScenarioThatRunsToTheSameResult) {
  const Scratch scratch;
  const Outcome planned = plan_example({"--json", "-o", scratch.path("best.json")});
  ASSERT_EQ(planned.status, 0) << planned.err;
  const Field report = field_of(planned.out);
  const Outcome run = run_gputwin({"run", scratch.path("best.json"), "--json"});
  EXPECT_EQ(report["result"].json().indented(), run.out);
  EXPECT_EQ(report["best"]["step_time_s"].number(0, 1e9), field_of(run.out)["step_time_s"].number(0, 1e9));
  EXPECT_LT(report["best"]["step_time_s"].number(0, 1e9), report["baseline"]["step_time_s"].number(0, 1e9));
  EXPECT_TRUE(report["baseline"]["plan"].has("tp"));
}

TEST(PlanCommand, PrintsTheComparisonsAndHowToLaunch) {
  EXPECT_THAT(plan_example({"--for", "torchrun"}).out,
              AllOf(HasSubstr("Best equal split"), HasSubstr("RTX-4090 alone"), HasSubstr("Ideal bound"),
                    HasSubstr("+ batch shares"), HasSubstr("Loss weight")));
  EXPECT_THAT(plan_example({"--without", "layer-cuts,batch-shares"}).out,
              AllOf(HasSubstr("Best equal split"), testing::Not(HasSubstr("uneven cuts"))));
}

TEST(PlanCommand, ReplacesItsOwnEarlierOutputAndNoOneElses) {
  const Scratch scratch;
  const std::vector<std::string> outputs{"-o", scratch.path("best.json"), "--out", scratch.path("out")};
  ASSERT_EQ(plan_example(outputs).status, 0);
  EXPECT_EQ(plan_example(outputs).status, 0);
  for (const std::string& own : {std::string(launched_job), read_text_file(scratch.path("best.json"))}) {
    const std::string path = scratch.write("scenario.json", own);
    EXPECT_THAT(run_gputwin({"run", "all-reduce", "--out", scratch.path()}).err, HasSubstr("would replace"));
    EXPECT_EQ(read_text_file(path), own);
  }
}

TEST(PlanCommand, SaysNothingOfWhatPaysWhenNoPlanKeepsTheLimits) {
  const Field report = field_of(
      plan_example({"--json", "--set", "training.steps=100", "--set", "training.tokens=null", "--deadline", "1s"}).out);
  EXPECT_FALSE(report["within_limits"].boolean());
  EXPECT_THAT(report["findings"].json().compact(),
              AllOf(testing::Not(HasSubstr("pay")), testing::Not(HasSubstr("needed"))));
}

TEST(PlanCommand, RefusesBadOptions) {
  const Scratch scratch;
  const std::string own = scratch.write("job.json", launched_job);
  for (const auto& [option, value, mend] :
       {std::tuple<std::string, std::string, std::string>("--objective", "enrgy", "did you mean \"energy\""),
        {"--deadline", "soon", "--deadline soon"},
        {"--budget", "$5", "plain number"},
        {"-o", scratch.write("cluster.json", R"({"nodes": []})"), "would be lost"},
        {"-o", own, "the scenario itself"}}) {
    const Outcome outcome = run_gputwin({"plan", own, option, value});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(mend));
  }
  EXPECT_EQ(read_text_file(own), launched_job);
}

}  // namespace
}  // namespace gputwin
