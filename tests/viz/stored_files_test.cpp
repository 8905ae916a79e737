// tests/data/formats holds files as each release wrote them. They are never rewritten: every later one must open them.

#include <fmt/format.h>

#include "formats/scenario_format.hpp"
#include "hardware/catalogue/profile_format.hpp"
#include "tests/viz/viz_support.hpp"

namespace gputwin::viz {
namespace {

using testing::HasSubstr;

std::filesystem::path stored(const std::string& name) { return source_path("tests/data/formats/1/" + name); }

/// Later releases may add keys.
void expect_keys_kept(const Field& earlier, const Field& now, bool values_too, const std::string& path) {
  if (earlier.is_object()) {
    for (const auto& [key, value] : earlier.members()) {
      if (!earlier.has(key) || key == "version") continue;
      ASSERT_TRUE(now.has(key)) << path << "." << key;
      expect_keys_kept(value, now[key], values_too, fmt::format("{}.{}", path, key));
    }
  } else if (earlier.is_list()) {
    const std::vector<Field> before = earlier.items();
    const std::vector<Field> after = now.items();
    EXPECT_TRUE(!values_too || before.size() == after.size()) << path;
    for (std::size_t item = 0; item < std::min(before.size(), after.size()); ++item)
      expect_keys_kept(before[item], after[item], values_too, path);
  } else if (values_too) {
    EXPECT_EQ(earlier.json().compact(), now.json().compact()) << path;
  }
}

class StoredRun : public testing::TestWithParam<std::string> {};

TEST_P(StoredRun, HasAScenarioThatOpensWholeAndGivesTheSameKeys) {
  const Scenario scenario = open_scenario(stored(GetParam() + "/scenario.json"));
  expect_keys_kept(Field::of_file(stored(GetParam() + "/scenario.json")), {write_scenario(scenario), "now"}, true,
                   "scenario");
  const Outcome outcome = run_gputwin({"run", stored(GetParam() + "/scenario.json"), "--json"});
  expect_keys_kept(Field::of_file(stored(GetParam() + "/result.json")), field_of(outcome.out), false, "result");
}

TEST_P(StoredRun, OpensInTheViewerWithEverySpan) {
  const auto run = load_run(stored(GetParam()));
  const std::vector<Field> events = Field::of_file(stored(GetParam() + "/timeline.json"))["traceEvents"].items();
  EXPECT_EQ(run.timeline.span_count(),
            std::ranges::count(events, "X", [](const Field& event) { return event["ph"].text(); }));
  EXPECT_GE(run.digest.value_or(Digest{}).figures.size(), 3);
}

TEST_P(StoredRun, ServesAsAMeasurement) {
  const Scratch scratch;
  std::filesystem::copy(stored(GetParam()), scratch.path());
  const Json measured = Field::of_file(scratch.path("result.json")).json().set("measured", Json::object());
  static_cast<void>(scratch.write("result.json", measured.indented()));
  const Outcome outcome =
      run_gputwin({"validate", stored(GetParam() + "/scenario.json"), scratch.path(), "--tolerance", "50%"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, testing::Not(HasSubstr("differs")));
}

INSTANTIATE_TEST_SUITE_P(Version1, StoredRun, testing::Values("training", "jobs", "collective"),
                         [](const auto& named) { return named.param; });

TEST(StoredScenario, OfVersionTwoOpensWhole) {
  const auto file = source_path("tests/data/formats/2/scenario.json");
  expect_keys_kept(Field::of_file(file), {write_scenario(open_scenario(file)), "now"}, true, "scenario");
}

TEST(StoredProfile, OpensWhole) {
  const Field file = Field::of_file(stored("profile.json"));
  expect_keys_kept(file, {write_profile(read_profile(file)), "now"}, true, "profile");
}

TEST(NewerFiles, AreRefusedForTheirVersionWhateverElseTheyHold) {
  const Scratch scratch;
  const std::string newer = scratch.write("result.json", R"({"version": 99, "a_new_key": 1})");
  const auto expect_refusal = [](const std::function<void()>& action) {
    EXPECT_THAT(refusal_of(action), testing::AllOf(HasSubstr("version"), HasSubstr("use a newer gputwin")));
  };
  expect_refusal([&] { open_scenario(newer); });
  expect_refusal([&] { read_profile(Field::of_file(newer)); });
  expect_refusal([&] { digest_of(Field::of_file(newer)); });
  expect_refusal([] { load_timeline_text(R"({"gputwin": {"version": 2}, "traceEvents": 7})"); });
  EXPECT_THAT(run_gputwin({"validate", "desk", scratch.path()}).err, HasSubstr("use a newer gputwin"));
}

}  // namespace
}  // namespace gputwin::viz
