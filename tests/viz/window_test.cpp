// Drives the real window, on an X server of its own.

#include <fmt/format.h>

#include <cmath>
#include <thread>

#include "base/process/command.hpp"
#include "tests/viz/viz_support.hpp"

namespace gputwin::viz {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

double at(const Field& field, std::string_view key) { return number_in(field[key]); }

Period shown_in(const Field& state) {
  return {Seconds(at(state["shown"], "from_s")), Seconds(at(state["shown"], "to_s"))};
}

/// The patience only bounds a failure.
template <class Check>
void await(std::string_view what, Check check) {
  for (int tries = 0; !check(); ++tries) {
    if (tries == 3000) throw std::runtime_error(fmt::format("never saw {}", what));
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

class RealWindow : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_viewer() || !has_program("Xvfb") || !has_program("xdotool"))
      GTEST_SKIP() << "needs the viewer, Xvfb and xdotool";
    server_ =
        start({"Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1280x720x24"}, "display");
    await("a display", [&] {
      return fs::exists(scratch_.path("display")) && read_text_file(scratch_.path("display")).ends_with('\n');
    });
    display_ = fmt::format("DISPLAY=:{}", trimmed(read_text_file(scratch_.path("display"))));
    viewer_ = start({"env", display_, GPUTWIN_PROGRAM, "view", scratch_.write("step.json", small_pipeline), "--state",
                     scratch_.path("state.json"), "--scale", "1"},
                    "viewer");
    await("the window", [&] { return fs::exists(scratch_.path("state.json")); });
    input({"search", "--sync", "--onlyvisible", "--name", "gputwin", "windowmove", "0", "0", "windowfocus", "--sync"});
  }

  void input(std::vector<std::string> words) const {
    words.insert(words.begin(), {"env", display_, "xdotool"});
    const Outcome outcome = run_program(words);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
  }

  template <class Check>
  Field state_when(std::string_view what, Check check) const {  // NOLINT(modernize-use-nodiscard): it also just waits.
    Field found = state();
    await(what, [&] { return check(found = state()); });
    return found;
  }
  [[nodiscard]] Field state() const { return Field::of_file(scratch_.path("state.json")); }

  /// Moves the mouse to a part of the plot's width, on the first row whose label starts so.
  void point_at(double part, std::string_view label) const {
    const Field run = state()["runs"].items().at(0);
    const std::vector<Field> rows = run["rows"].items();
    const auto row =
        std::ranges::find_if(rows, [&](const Field& one) { return one["label"].text().starts_with(label); });
    ASSERT_NE(row, rows.end()) << label;
    const double x = at(run, "left") + part * (at(run, "right") - at(run, "left"));
    input({"mousemove", fmt::format("{:.0f}", x), fmt::format("{:.0f}", at(*row, "y"))});
    if (part < 0) return;
    state_when("the cursor move", [&](const Field& now) {
      return std::abs(shown_in(now).part_at(Seconds(at(now, "cursor_s"))) - part) < 0.005;
    });
  }

  void drag(const std::string& button, double from, double to) const {
    point_at(from, "0 A100");
    input({"mousedown", button});
    state_when("a button down", [](const Field& now) { return now["dragging"].boolean(); });
    const Field run = state()["runs"].items().at(0);
    input({"mousemove_relative", "--", fmt::format("{:.0f}", (to - from) * (at(run, "right") - at(run, "left"))), "0"});
  }

  /// As fast as can be, so that the letters come before the field that they are for is open.
  void enter(const std::string& text) const {
    input({"type", "--delay", "1", text});
    input({"key", "Return"});
  }

 private:
  std::jthread start(std::vector<std::string> words, const std::string& name) {
    return std::jthread([command = Command{std::move(words), scratch_.path(), name, name + ".log"}](
                            const std::stop_token& stop) { run_to_end(command, std::nullopt, stop); });
  }

  Scratch scratch_;
  std::string display_;
  std::jthread server_;
  std::jthread viewer_;
};

TEST_F(RealWindow, ZoomsAboutTheCursorPansAndMeasures) {
  const Period whole = shown_in(state());
  point_at(0.25, "0 A100");
  input({"click", "--repeat", "3", "--delay", "30", "4"});
  const Period zoomed = shown_in(state_when("three steps of zoom", [&](const Field& now) {
    return std::abs(whole.length() / shown_in(now).length() - std::pow(1.3, 3)) < 1e-6;
  }));
  EXPECT_NEAR(zoomed.part_at(whole.at(0.25)), 0.25, 0.01);

  drag("1", 0.7, 0.4);
  const Field moved = state_when("a pan", [&](const Field& now) { return shown_in(now).from > zoomed.at(0.29); });
  EXPECT_NEAR(zoomed.part_at(shown_in(moved).from), 0.3, 0.01);
  input({"mouseup", "1"});
  EXPECT_FALSE(state_when("the drop", [](const Field& now) { return !now["dragging"].boolean(); }).has("selection"));

  drag("3", 0.2, 0.6);
  const Field range = state_when("a range", [](const Field& now) { return now.has("measured"); })["measured"];
  EXPECT_NEAR(Seconds(at(range, "to_s") - at(range, "from_s")) / zoomed.length(), 0.4, 0.01);
  input({"mouseup", "3", "key", "Home"});
  state_when("the whole run", [&](const Field& now) { return shown_in(now).length() == whole.length(); });
}

TEST_F(RealWindow, SelectsSearchesAndFolds) {
  const LoadedTimeline timeline = run_of(small_pipeline).timeline;
  const std::vector<LoadedSpan>& spans = timeline.lanes[timeline.gpus[2].work.front()].spans;
  const LoadedSpan& span =
      *std::ranges::find(spans, "backward 1", [&](const LoadedSpan& one) { return timeline.words[one.name]; });
  point_at(timeline.period.part_at((span.start + span.end) / 2), "0 A100");
  input({"click", "1"});
  const Field clicked = state_when("a selection", [](const Field& now) { return now.has("selection"); })["selection"];
  EXPECT_EQ(clicked["name"].text(), "backward 1");
  EXPECT_THAT(clicked["GPU"].text(), HasSubstr("old-0:0"));

  enter("/forward 3 a100");
  const Field found = state_when("a match", [](const Field& now) {
    return now["selection"]["name"].text() == "forward 3" && !now["typing"].boolean();
  });
  EXPECT_EQ(found["search"].text(), "forward 3 a100");
  EXPECT_EQ(at(found, "matches"), 2);
  EXPECT_EQ(shown_in(found).length(), timeline.period.length()) << "typed letters acted as shortcuts";

  const auto rows = [](const Field& now) { return now["runs"].items().at(0)["rows"].items().size(); };
  input({"key", "o"});
  state_when("just the matches' rows", [&](const Field& now) { return rows(now) == 3; });
  input({"key", "Escape", "key", "R"});
  const std::size_t folded =
      rows(state_when("folded nodes", [&](const Field& now) { return rows(now) == 3 + timeline.counters.size(); }));
  point_at(-0.1, "old-0");
  input({"click", "1"});
  state_when("an unfolded node", [&](const Field& now) { return rows(now) > folded; });
  input({"key", "F1"});
  state_when("the help", [](const Field& now) { return now["help"].boolean(); });
}

TEST_F(RealWindow, SimulatesAWhatIf) {
  enter("icluster.nodes.1.gpu=H100");
  const auto runs =
      state_when("a second run", [](const Field& now) { return now["runs"].items().size() == 2; })["runs"].items();
  EXPECT_EQ(runs[1]["title"].text(), "with cluster.nodes.1.gpu=H100");
  EXPECT_LT(at(runs[1]["period"], "to_s"), at(runs[0]["period"], "to_s"));
}

class NoDisplay : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_viewer()) GTEST_SKIP() << "needs the viewer";
    ASSERT_EQ(run_gputwin({"run", scratch.write("step.json", small_pipeline), "--out", scratch.path("out")}).status, 0);
  }

  [[nodiscard]] Outcome view(std::vector<std::string> words) const {
    words.insert(words.begin(), {"env", "-u", "DISPLAY", "-u", "WAYLAND_DISPLAY", GPUTWIN_PROGRAM, "view"});
    return run_program(words, scratch.path());
  }

  Scratch scratch;
};

TEST_F(NoDisplay, PointsToTheReport) {
  const Outcome outcome = view({"out"});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("no display"), HasSubstr("out/report.html")));
}

TEST_F(NoDisplay, TakesAScreenshotOfTwoRuns) {
  if (!fs::exists("/usr/share/glvnd/egl_vendor.d/50_mesa.json")) GTEST_SKIP() << "needs Mesa's EGL";
  const Outcome outcome =
      view({"out", "step.json", "--set", "training.plan.pp=4", "--screenshot", "a.png", "--state", "state.json"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(Field::of_file(scratch.path("state.json"))["runs"].items().size(), 2);
  // A blank picture packs into a few kilobytes.
  EXPECT_GT(fs::file_size(scratch.path("a.png")), 80'000);
}

TEST_F(NoDisplay, RefusesACutOrForeignFile) {
  const std::string whole = read_text_file(scratch.path("out/timeline.json"));
  const Outcome cut = view({scratch.write("cut.json", whole.substr(0, whole.size() / 2)), "--screenshot", "a.png"});
  EXPECT_EQ(cut.status, 2);
  EXPECT_THAT(cut.err, testing::ContainsRegex("cut.json: line [0-9]+: this timeline is cut short"));
  const Outcome foreign = view({source_path("scenarios/real/traces/made-up-step.json"), "--screenshot", "a.png"});
  EXPECT_EQ(foreign.status, 2);
  EXPECT_THAT(foreign.err, HasSubstr("gputwin did not write this"));
  EXPECT_FALSE(fs::exists(scratch.path("a.png")));
}

}  // namespace
}  // namespace gputwin::viz
