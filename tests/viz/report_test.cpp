#include <fmt/format.h>

#include "tests/viz/viz_support.hpp"
#include "viz/report/run_report.hpp"

namespace gputwin::viz {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr std::string_view hostile_name = R"(=<img src=x onerror=alert(1)>"'&amp;{}%s)";

struct ReportCase {
  std::string name;
  std::vector<std::string> arguments;
  std::vector<std::string> phrases;
};

void PrintTo(const ReportCase& of, std::ostream* out) { *out << of.name; }  // NOLINT(readability-identifier-naming)

std::string jobs_with_hostile_names() {
  return fmt::format(R"({{"cluster": {{"nodes": [{{"gpu": "V100", "gpus": 1}}]}},
    "jobs": [{{"id": {0}, "user": {0}, "duration": 100}}, {{"id": "b", "user": "b", "duration": 10}}]}})",
                     Json(hostile_name).compact());
}

/// What the browser made of the page, and its log. It is told to reach no host.
Outcome open_in_browser(const Scratch& scratch, const std::string& page) {
  return run_program({"chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
                      "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND", "--enable-logging=stderr",
                      "--user-data-dir=" + scratch.path("profile"), "--dump-dom", "file://" + page});
}

class Reports : public testing::TestWithParam<ReportCase> {
 protected:
  void SetUp() override {
    static_cast<void>(scratch.write("step.json", small_pipeline));
    static_cast<void>(scratch.write("jobs.json", jobs_with_hostile_names()));
    std::vector<std::string> words{GPUTWIN_PROGRAM};
    words.insert(words.end(), GetParam().arguments.begin(), GetParam().arguments.end());
    words.insert(words.end(), {"--set", fmt::format("name={}", hostile_name), "--out", "out"});
    const Outcome outcome = run_program(words, scratch.path());
    ASSERT_LE(outcome.status, 1) << outcome.err;
  }

  Scratch scratch;
};

TEST_P(Reports, HaveTheirPartsAndNeedNoOtherFile) {
  const std::string html = read_text_file(scratch.path("out/report.html"));
  for (const std::string& phrase : GetParam().phrases) EXPECT_NE(html.find(phrase), std::string::npos) << phrase;
  for (const char* foreign : {"<img", "<script", "http:", "https:", "url(", "nan%", "inf%"})
    EXPECT_EQ(html.find(foreign), std::string::npos) << foreign;
}

TEST_P(Reports, OpenInABrowserWithoutErrorsAndKeepNamesAsText) {
  if (!has_program("chromium")) GTEST_SKIP() << "needs Chromium";
  const Outcome page = open_in_browser(scratch, scratch.path("out/report.html"));
  EXPECT_THAT(page.err, Not(HasSubstr("CONSOLE")));
  EXPECT_NE(page.out.find(R"(=&lt;img src=x onerror=alert(1)&gt;"'&amp;amp;{}%s<)"), std::string::npos);
  EXPECT_NE(page.out.find("</footer>"), std::string::npos);
}

INSTANTIATE_TEST_SUITE_P(
    Kinds, Reports,
    testing::Values(
        ReportCase{"Training",
                   {"run", "step.json"},
                   {"Bottleneck", "Time of the mean GPU", "Memory of the fullest GPU", "backward 3", "and 1 alike"}},
        ReportCase{"Jobs",
                   {"run", "jobs.json"},
                   {"Jobs within a time", "Utilisation", "Queued", "GPU power", "by user", "105 s"}},
        ReportCase{"Collective", {"run", source_path("scenarios/all-reduce.json")}, {"Bus bandwidth", "all_reduce of"}},
        ReportCase{
            "Replay", {"run", source_path("scenarios/real/replay.json")}, {"As recorded", "of the critical path"}},
        ReportCase{"Validation", {"validate", "step.json", "--step-time", "5s"}, {"Predicted", "5.00 s", "OUTSIDE"}},
        ReportCase{"Plan",
                   {"plan", "step.json", "--effort", "0.05"},
                   {"Plans compared", "Best equal split", "Ideal bound", "Timeline"}},
        ReportCase{"Sweep",
                   {"sweep", "step.json", "--vary", "training.plan.pp=1,2,64", "--vary",
                    fmt::format("training.class={}", Json(hostile_name).compact())},
                   {"Variants compared", "step time", "FAILED"}}),
    testing::PrintToStringParamName());

TEST(Browser, ReportsAnErrorInAPageThatHasOne) {
  if (!has_program("chromium")) GTEST_SKIP() << "needs Chromium";
  const Scratch scratch;
  EXPECT_THAT(open_in_browser(scratch, scratch.write("bad.html", "<script>missing()</script>")).err,
              HasSubstr("CONSOLE"));
}

TEST(Page, StaysUnderFiveMegabytesWhateverItIsGiven) {
  const std::string name(300, '"');
  Timeline timeline{.gpus = 100};
  for (int gpu = 0; gpu < timeline.gpus; ++gpu) {
    Lane lane{.name = name};
    for (int span = 0; span < 300; ++span)
      lane.spans.push_back({name.substr(0, 70), "forward", Seconds(span + gpu / 200.0), Seconds(0.5)});
    timeline.tracks.push_back({gpu, name, {lane}});
  }
  Page page(name, name);
  page.add_timeline(loaded(timeline));
  page.add_table(std::vector(2000, std::vector(20, name)));
  const std::string html = page.html();
  EXPECT_LT(html.size(), 5'000'000);
  for (const char* phrase : {"the first 64 of 100 unlike GPUs", " spans, ", "Some parts are left out"})
    EXPECT_NE(html.find(phrase), std::string::npos) << phrase;
}

TEST(JobsCsv, KeepsANameFromRunningAsAFormula) {
  const Scratch scratch;
  ASSERT_EQ(
      run_gputwin({"run", scratch.write("jobs.json", jobs_with_hostile_names()), "--out", scratch.path("out")}).status,
      0);
  EXPECT_THAT(read_text_file(scratch.path("out/jobs.csv")),
              AllOf(HasSubstr("\n\"'=<img"), Not(HasSubstr(",=")), Not(HasSubstr("\"="))));
}

}  // namespace
}  // namespace gputwin::viz
