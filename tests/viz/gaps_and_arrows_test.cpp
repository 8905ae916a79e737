#include <map>
#include <set>

#include "tests/viz/viz_support.hpp"
#include "viz/report/charts.hpp"
#include "workloads/timeline/timeline.hpp"

namespace gputwin::viz {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Simulation simulated(const std::vector<std::string>& overrides) {
  return simulate(scenario_of(small_pipeline, overrides), {.timeline = true});
}

TEST(TimelineBudget, TakesOneOfEachKindAndThenWhatFits) {
  const std::vector<TrackOffer> offers{{{0, 0}, 10}, {{0, 0}, 10}, {{0, 0}, 10}, {{1, 0}, 30}, {{1, 0}, 30}};
  EXPECT_THAT(tracks_that_fit(offers, 0), ElementsAre(0, 3));
  EXPECT_THAT(tracks_that_fit(offers, 80), ElementsAre(0, 1, 3, 4));
  EXPECT_EQ(tracks_that_fit(offers, 90).size(), 5);
}

TEST(LongSteps, LoseAlikeGpusBeforeAnyTime) {
  constexpr int microbatches = 2000;
  const Simulation simulation = simulated({"cluster.nodes.0.count=16", "cluster.nodes.1.count=16",
                                           "training.global_batch=" + std::to_string(32 * microbatches)});
  const Timeline timeline = simulation.timeline.value_or(Timeline{});
  EXPECT_FALSE(timeline.abridged);
  EXPECT_LT(timeline.tracks.size(), 64);
  std::set<bool> stages;
  for (const GpuTrack& track : timeline.tracks) {
    stages.insert(track.gpu < 32);
    EXPECT_GE(track.lanes.front().spans.size(), 2 * microbatches);
  }
  EXPECT_EQ(stages.size(), 2);
  EXPECT_LE(loaded(timeline).span_count(), TimelineSize{}.spans());
}

TEST(LongSteps, DrawTheGapThatRemains) {
  const LoadedTimeline timeline = loaded(simulated({"training.global_batch=60000"}).timeline.value_or(Timeline{}));
  ASSERT_TRUE(timeline.gap.length().positive());
  for (const LoadedGpu& gpu : timeline.gpus) {
    // Outside the gap no GPU pauses for longer than the pipeline takes to fill.
    const std::vector<LoadedSpan>& passes = timeline.lanes[gpu.lanes.front()].spans;
    for (std::size_t next = 1; next < passes.size(); ++next) {
      const Seconds hidden =
          std::min(passes[next].start, timeline.gap.to) - std::max(passes[next - 1].end, timeline.gap.from);
      EXPECT_LT((passes[next].start - passes[next - 1].end - std::max(Seconds(), hidden)).value(), 0.5);
    }
  }
  EXPECT_THAT(timeline_html(timeline), HasSubstr(R"(class="gap")"));
  EXPECT_THAT(timeline.omissions(), HasSubstr("hatched"));
}

/// Counts the arrows as Perfetto does, which takes events by their times and drops an end that has no start yet.
int arrows_drawn(const Timeline& timeline) {
  const Field file = field_of(write_timeline(timeline));
  std::multimap<double, Field> events;
  for (const Field& event : file["traceEvents"].items()) {
    if (event.has("ts")) events.emplace(event["ts"].number(0, 1e18), event);
  }
  std::set<std::string> started;
  int arrows = 0;
  for (const auto& [time, event] : events) {
    const std::string phase = event["ph"].text();
    if (event.has("flow_out")) started.insert(event["bind_id"].label());
    if (phase == "s") started.insert(event["id"].label());
    if (event.has("flow_in")) arrows += static_cast<int>(started.count(event["bind_id"].label()));
    if (phase == "f") arrows += static_cast<int>(started.count(event["id"].label()));
  }
  return arrows;
}

TEST(Arrows, StartBeforeTheyEndInBothDirections) {
  const Timeline timeline = simulated({}).timeline.value_or(Timeline{});
  // Each of two pipelines sends four microbatches forward and back.
  EXPECT_EQ(arrows_drawn(timeline), 16);
  EXPECT_EQ(loaded(timeline).messages.size(), 16);
}

TEST(Arrows, ReachAReceiveThatWasPostedFirst) {
  const Span receive{.name = "receive", .start = Seconds(1), .duration = Seconds(3), .message = MessageEnd{7, false}};
  const Span send{.name = "send", .start = Seconds(3), .duration = Seconds(1), .message = MessageEnd{7, true}};
  const Timeline timeline{.tracks = {{0, "a", {{"in", {receive}}}}, {1, "b", {{"out", {send}}}}}, .gpus = 2};
  EXPECT_EQ(arrows_drawn(timeline), 1);
  const LoadedTimeline read = loaded(timeline);
  ASSERT_EQ(read.messages.size(), 1);
  EXPECT_EQ(read.span(read.messages.front().receive).start, Seconds(1));
}

}  // namespace
}  // namespace gputwin::viz
