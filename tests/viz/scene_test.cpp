#include <thread>

#include "tests/viz/viz_support.hpp"
#include "viz/viewer/run.hpp"
#include "viz/viewer/what_if.hpp"

namespace gputwin::viz {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Scene scene_of(Run run) {
  Scene scene;
  scene.add(std::move(run));
  return scene;
}

std::vector<std::string> visible_labels(const Rows& rows) {
  std::vector<std::string> labels;
  for (const int row : rows.visible()) labels.push_back(std::string(rows[row].depth, '>') + rows[row].label);
  return labels;
}

void simulate_change(WhatIf& what_if, Scene& scene, std::string_view label, const std::string& value) {
  const auto knob = std::ranges::find(what_if.knobs, label, &Knob::label);
  ASSERT_NE(knob, what_if.knobs.end()) << label;
  knob->value = value;
  for (what_if.start(); what_if.running(); what_if.collect(scene))
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

double headline_of(const Pane& pane) { return pane.run.digest.value_or(Digest{}).figures.at(0).value; }

TEST(Viewport, ZoomsAboutItsAnchorAndStaysWithinTheRun) {
  Viewport view;
  view.set_whole({Seconds(10), Seconds(110)});
  view.zoom(4, Seconds(30));
  EXPECT_DOUBLE_EQ(view.shown().from.value(), 25);
  EXPECT_DOUBLE_EQ(view.shown().to.value(), 50);
  view.pan(Seconds(1000));
  EXPECT_DOUBLE_EQ(view.shown().from.value(), 85);
  for (int turn = 0; turn < 500; ++turn) view.zoom(2, Seconds(100));
  EXPECT_GT(view.shown().at(0.001), view.shown().from);
  EXPECT_NEAR(view.shown().part_at(Seconds(100)), 0.6, 1e-3);
  view.zoom(1e-300, Seconds(100));
  EXPECT_EQ(view.shown().length(), Seconds(100));
}

TEST(Rows, PutSlicesUnderTheirCardAndFold) {
  const auto run = simulate_run(GPUTWIN_PROGRAM, {source_path("scenarios/mig.json")});
  Rows rows(run.timeline);
  rows.set_open(Row::Type::counters, false);
  const std::vector<std::string> labels = visible_labels(rows);
  EXPECT_THAT(std::vector(labels.begin(), labels.begin() + 8),
              ElementsAre("Counters", "dgx-0, A100-SXM4-40GB", ">0 A100-SXM4-40GB", ">1 A100-SXM4-40GB",
                          ">2 A100-SXM4-40GB, MIG", ">>3g.20gb", ">>2g.10gb", ">>1g.5gb"));
  rows.toggle(rows.visible()[1]);
  EXPECT_EQ(rows.visible().size(), 2);
  EXPECT_EQ(rows.position_of_lane(5), 1);
  rows.reveal_lane(2);
  EXPECT_EQ(visible_labels(rows), labels);
}

TEST(Rows, CountTheCardsOfAClusterThatIsCutAnew) {
  const auto run = simulate_run(GPUTWIN_PROGRAM, {source_path("scenarios/mig-reconfigure.json")});
  EXPECT_EQ(run.timeline.cards, 8);
  EXPECT_EQ(run.timeline.omissions(), "");
  const std::vector<Digest::Figure> figures = run.digest.value_or(Digest{}).figures;
  EXPECT_NEAR(run.timeline.mean_busy_share(run.timeline.period),
              std::ranges::find(figures, "gpu_utilization", &Digest::Figure::key)->value, 0.01);
}

TEST(Search, NeedsEveryWordAndFiltersTheRows) {
  Scene scene = scene_of(run_of(small_pipeline));
  scene.search("FORWARD");
  EXPECT_EQ(scene.match_count(), 16);
  scene.search("forward 1 a100");
  EXPECT_EQ(scene.match_count(), 2);
  scene.set_only_matches(true);
  EXPECT_THAT(visible_labels(scene.panes[0].rows),
              ElementsAre(HasSubstr("old-0"), HasSubstr(">0 A100"), HasSubstr(">1 A100")));
  scene.search("no such thing");
  scene.go_to_next_match();
  EXPECT_FALSE(scene.selection);
}

TEST(Search, VisitsEachMatchInOrderOfTimeAndGoesRound) {
  Scene scene = scene_of(run_of(small_pipeline));
  scene.search("backward 2");
  ASSERT_EQ(scene.match_count(), 4);
  scene.viewport.zoom(1000, Seconds());
  std::vector<SpanPlace> visited;
  std::vector<double> starts;
  for (int step = 0; step < 5; ++step) {
    scene.go_to_next_match();
    const LoadedSpan& span =
        scene.panes[0].run.timeline.span(visited.emplace_back(scene.selection.value_or(Selection{}).place));
    starts.push_back(span.start.value());
    EXPECT_TRUE(scene.viewport.shown().from <= span.start && span.end <= scene.viewport.shown().to);
  }
  EXPECT_TRUE(std::is_sorted(starts.begin(), starts.end() - 1));
  EXPECT_EQ(std::ranges::count(visited, visited.front()), 2);
  EXPECT_EQ(visited.back(), visited.front());
}

TEST(Pointer, PicksTheNearestSpanWithinReach) {
  const LoadedTimeline timeline = loaded(
      {.tracks = {{0, "gpu", {{"lane", {{"a", "k", Seconds(1), Seconds(1)}, {"b", "k", Seconds(6), Seconds(1)}}}}}}});
  const auto pick = [&](double time) {
    return span_at(timeline, 0, Seconds(time), Seconds(1)).value_or(SpanPlace{0, none}).span;
  };
  EXPECT_THAT((std::vector{pick(1.5), pick(2.9), pick(4), pick(5.1), pick(7.9), pick(9)}),
              ElementsAre(0, 0, none, 1, 1, none));
}

TEST(Differences, GiveTheMeanGpusTimeByKindLargestFirst) {
  const auto run = [](double forward, double transfer) {
    const Lane compute{"compute", {{"f", "forward", Seconds(), Seconds(forward)}}};
    const Lane sends{"out", {{"s", "pipeline", Seconds(forward), Seconds(transfer), false, Bytes(1)}}};
    return loaded({.tracks = {{0, "a", {compute, sends}}, {1, "b", {compute}}}});
  };
  const std::vector<Difference> differences = kind_differences(run(2, 1), run(5, 1));
  EXPECT_THAT(differences.at(0), testing::FieldsAre("forward", "time_s", testing::DoubleEq(2), testing::DoubleEq(5)));
  EXPECT_EQ(differences[0].change(), "+150.0%");
  EXPECT_EQ(differences.at(1).change(), "same");
}

TEST(WhatIf, PutsEachNewRunBesideTheFirstAndKeepsItOnAnError) {
  const Scratch scratch;
  ASSERT_EQ(run_gputwin({"run", scratch.write("s.json", small_pipeline), "--out", scratch.path("out")}).status, 0);
  // A resolved scenario spells out dp and the cuts, which a new degree must not clash with.
  Scene scene = scene_of(load_run(scratch.path("out")));
  WhatIf what_if(GPUTWIN_PROGRAM, scene.panes[0].run);
  simulate_change(what_if, scene, "old GPU", "H100-SXM5-80GB");
  ASSERT_EQ(scene.panes.size(), 2) << what_if.error();
  EXPECT_LT(headline_of(scene.panes[1]), headline_of(scene.panes[0]));
  simulate_change(what_if, scene, "pp", "4");
  ASSERT_EQ(scene.panes.size(), 2);
  EXPECT_DOUBLE_EQ(
      headline_of(scene.panes[1]),
      train(scenario_of(small_pipeline, {"training.plan.pp=4", "cluster.nodes.1.gpu=H100"})).step_time.value());
  simulate_change(what_if, scene, "new NIC rate", "fast");
  EXPECT_THAT(what_if.error(), HasSubstr("nic_bandwidth"));
  EXPECT_EQ(scene.panes[1].run.title, "with pp 4, old GPU H100-SXM5-80GB");
}

TEST(WhatIf, ReachesIntoTheUnequalPipelinesOfAResolvedScenario) {
  const Scratch scratch;
  ASSERT_EQ(run_gputwin({"run", "mixed-balanced", "--out", scratch.path()}).status, 0);
  Scene scene = scene_of(load_run(scratch.path()));
  WhatIf what_if(GPUTWIN_PROGRAM, scene.panes[0].run);
  simulate_change(what_if, scene, "microbatch", "2");
  ASSERT_EQ(scene.panes.size(), 2) << what_if.error();
  EXPECT_LT(headline_of(scene.panes[1]), headline_of(scene.panes[0]));
  simulate_change(what_if, scene, "tp", "1");
  EXPECT_EQ(what_if.error(), "");
  EXPECT_THAT(figure_differences(scene.panes[0].run, scene.panes[1].run),
              testing::Contains(testing::FieldsAre("Fits in memory", "fits", 1, 0)));
}

TEST(WhatIf, OffersThePoliciesOfTheSimulator) {
  const Scratch scratch;
  Scene scene = scene_of(
      simulate_run(GPUTWIN_PROGRAM, {scratch.write("s.json", R"({"cluster": {"nodes": [{"gpu": "V100", "gpus": 1}]},
    "jobs": [{"id": "a", "duration": 100}, {"id": "b", "duration": 10}]})")}));
  WhatIf what_if(GPUTWIN_PROGRAM, scene.panes[0].run);
  EXPECT_THAT(what_if.knobs.at(0).choices, testing::Contains("srtf"));
  simulate_change(what_if, scene, "policy", "srtf");
  ASSERT_EQ(scene.panes.size(), 2) << what_if.error();
  EXPECT_DOUBLE_EQ(headline_of(scene.panes[0]), 105);
  EXPECT_DOUBLE_EQ(headline_of(scene.panes[1]), 60);
}

TEST(WhatIf, NeverWaitsForASimulation) {
  const Scratch scratch;
  const std::string endless = scratch.write("gputwin", "#!/bin/sh\nexec sleep 100000\n");
  std::filesystem::permissions(endless, std::filesystem::perms::owner_all);
  Scene scene = scene_of(run_of(small_pipeline));
  WhatIf what_if(endless, scene.panes[0].run);
  what_if.start();
  what_if.start();
  what_if.collect(scene);
  EXPECT_TRUE(what_if.running());
  EXPECT_EQ(scene.panes.size(), 1);
}

}  // namespace
}  // namespace gputwin::viz
