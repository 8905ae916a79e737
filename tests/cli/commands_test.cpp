#include <set>

#include "base/io/files.hpp"
#include "formats/timeline_format.hpp"
#include "tests/support/support.hpp"

namespace gputwin::cli {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

std::string example(const std::string& name) { return source_path("scenarios/" + name + ".json"); }

double figure_of(std::vector<std::string> arguments, std::string_view key) {
  arguments.insert(arguments.begin(), {"run", "--json"});
  return field_of(run_gputwin(arguments).out)[key].number(0, 1e18);
}

TEST(Run, SummarisesTheMixedExample) {
  const Outcome outcome = run_gputwin({"run", example("mixed-equal")});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("Step time"), HasSubstr("tokens/s"), HasSubstr("fits: "), HasSubstr("days"),
                                 testing::ContainsRegex("the H100s wait [0-9]+% of the step for the A100s")));
  EXPECT_EQ(outcome.err, "");
}

TEST(Run, ShowsWhatABalancedSplitWins) {
  EXPECT_LT(figure_of({example("mixed-balanced")}, "step_time_s"),
            0.65 * figure_of({example("mixed-equal")}, "step_time_s"));
}

TEST(Run, ScalesSsdAlmostPerfectlyOnADgx) {
  const double one = figure_of(
      {"--set", "training.plan.dp=1", example("ssd-dgx-a100"), "--set", "training.global_batch=64"}, "samples_per_s");
  EXPECT_THAT(figure_of({example("ssd-dgx-a100")}, "samples_per_s") / one, AllOf(testing::Gt(7), testing::Lt(8)));
}

TEST(Run, TreatsAPlanThatDoesNotFitAsAResult) {
  const Outcome outcome = run_gputwin({"run", example("desk"), "--json", "--set", "training.model=llama-2-13b"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_FALSE(field_of(outcome.out)["fits"].boolean());
  EXPECT_THAT(outcome.err, HasSubstr("DOES NOT FIT"));
}

TEST(Run, KeepsTheTimelineOfAHugeClusterSmall) {
  const Scratch scratch;
  ASSERT_EQ(run_gputwin({"run", example("llama-405b"), "--out", scratch.path()}).status, 0);
  EXPECT_LT(std::filesystem::file_size(scratch.path("timeline.json")), 20'000'000);
  std::set<int> gpus;
  std::set<int> critical;
  for (const Field& event : Field::of_file(scratch.path("timeline.json"))["traceEvents"].items()) {
    if (event["pid"].integer(1, cluster_process) == cluster_process) continue;
    const int gpu = *gpus.insert(event["pid"].integer(1, 16'384)).first;
    if (event["ph"].text() == "X" && event["args"]["critical"].boolean()) critical.insert(gpu);
  }
  EXPECT_THAT(gpus.size(), AllOf(testing::Gt(48), testing::Le(64)));
  EXPECT_GE(critical.size(), 16);
}

TEST(Run, NeverWritesOverItsOwnInput) {
  const Scratch scratch;
  const std::string text = read_text_file(example("desk"));
  const std::string path = scratch.write("scenario.json", text);
  EXPECT_EQ(run_gputwin({"run", path, "--out", scratch.path()}).status, 2);
  EXPECT_EQ(read_text_file(path), text);
}

TEST(Run, ReplacesItsOwnJobsCsvAndNeverATrace) {
  const Scratch scratch;
  const std::string scenario =
      scratch.write("s.json", R"({"cluster": {"nodes": [{"gpu": "T4"}]}, "jobs": {"trace": "jobs.csv"}})");
  const std::string trace = scratch.write("jobs.csv", "id,duration\na,5\n");
  EXPECT_THAT(run_gputwin({"run", scenario, "--out", scratch.path()}).err, HasSubstr("would replace"));
  EXPECT_EQ(run_gputwin({"run", "desk", "--out", scratch.path()}).status, 0);
  EXPECT_EQ(read_text_file(trace), "id,duration\na,5\n");
  for (const std::string& name : {scenario, scenario, example("desk")})
    EXPECT_EQ(run_gputwin({"run", name, "--out", scratch.path("out")}).status, 0);
  EXPECT_FALSE(std::filesystem::exists(scratch.path("out/jobs.csv")));
  EXPECT_EQ(run_gputwin({"validate", "desk", scratch.path("out"), "--out", scratch.path("out")}).status, 2);
}

TEST(Commands, AnswerBadUsageWithStatusTwoAndOneLine) {
  const std::vector<std::vector<std::string>> misuses{{"run"},
                                                      {"rnu", example("desk")},
                                                      {"run", "absent.json"},
                                                      {"run", source_path("scenarios")},
                                                      {"run", example("desk"), "--set", "training.plan.tp"},
                                                      {"run", example("desk"), "--out", example("desk")},
                                                      {"check", example("desk"), "--set", "cluster.nodes.9.count=1"},
                                                      {"list", "gpu"}};
  for (const auto& arguments : misuses) {
    const Outcome outcome = run_gputwin(arguments);
    EXPECT_EQ(outcome.status, 2) << outcome.err;
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, StartsWith("error: "));
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
  }
}

TEST(Check, PrintsTheClusterAndThePlanAsUnderstood) {
  EXPECT_THAT(run_gputwin({"check", example("desk")}).out,
              AllOf(HasSubstr("1 x RTX-4090 + 1 x RTX-3090"), HasSubstr("1 x 10 Gb/s"), HasSubstr("right-0:1"),
                    HasSubstr("dp 4")));
}

TEST(List, ShowsEachTopicAsTextAndAsJson) {
  for (const char* topic : {"gpus", "nodes", "models", "frameworks", "constants"}) {
    const std::string text = run_gputwin({"list", topic}).out;
    const auto entries = field_of(run_gputwin({"list", topic, "--json"}).out).items();
    EXPECT_GE(entries.size(), 6);
    for (const Field& entry : entries) EXPECT_THAT(text, HasSubstr(entry["name"].text()));
  }
}

}  // namespace
}  // namespace gputwin::cli
