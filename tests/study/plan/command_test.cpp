#include "base/io/files.hpp"
#include "tests/support/support.hpp"

namespace gputwin::study {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr std::string_view launched_job = R"({
  "cluster": {"nodes": [{"name": "n", "preset": "dgx-h100"}]},
  "training": {"model": "llama-3.1-8b", "sequence_length": 4096, "global_batch": 64}})";

Outcome plan_example(std::vector<std::string> options) {
  options.insert(options.begin(), {"plan", source_path("scenarios/plan/consumer-ethernet.json"), "--effort", "0.05"});
  return run_gputwin(options);
}

TEST(PlanCommand, WritesAScenarioThatRunsToTheSameResult) {
  const Scratch scratch;
  const Outcome planned = plan_example({"--for", "any", "--json", "-o", scratch.path("best.json")});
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
  EXPECT_THAT(plan_example({"--for", "any", "--without", "layer-cuts,batch-shares"}).out,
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
        {"--for", "anny", "did you mean \"any\""},
        {"--memory-margin", "10", "such as 5%"},
        {"--memory-margin", "-1%", "from 0% to 90%"},
        {"--budget", "$5", "plain number"},
        {"-o", scratch.write("cluster.json", R"({"nodes": []})"), "not an earlier plan"},
        {"-o", own, "the scenario itself"}}) {
    const Outcome outcome = run_gputwin({"plan", own, option, value});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(mend));
  }
  EXPECT_EQ(read_text_file(own), launched_job);
}

}  // namespace
}  // namespace gputwin::study
