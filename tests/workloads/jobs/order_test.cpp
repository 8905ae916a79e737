// The order of the node groups decides nothing, and that of the jobs decides their ties.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "hardware/mig.hpp"
#include "tests/workloads/jobs/random_replays.hpp"

namespace gputwin {
namespace {
using testing::ElementsAre;

std::vector<std::string> random_groups(Dice& dice) {
  std::vector<std::string> kinds{R"("gpu": "V100", "gpus": 4, "cpus": 16, "memory": "64GiB", "partitions": ["a", "b"])",
                                 R"("gpu": "V100", "gpus": 4, "cpus": 16, "memory": "64GiB", "partitions": ["a", "b"])",
                                 R"("gpu": "V100", "gpus": 4, "cpus": 32, "partitions": "a", "power_limit": "200W")",
                                 R"("gpu": "K80", "gpus": 4, "cpus": 8, "partitions": "b", "cpu_speed": 0.5)",
                                 R"("gpu": ["V100", "T4", "T4"], "partitions": "a")",
                                 R"("gpu": "A30", "gpus": 2, "partitions": "b", "mig": {"layout": [
          {"devices": [1], "mig-enabled": true, "mig-devices": {"1g.6gb": 2, "2g.12gb": 1}}]})",
                                 R"("gpus": 0, "cpus": 8, "partitions": "b")"};
  for (std::size_t index = 0; index < kinds.size(); ++index)
    kinds[index] =
        fmt::format(R"({{"name": "g{}", "count": {}, {}}})", index, dice.between(index == 0 ? 1 : 0, 2), kinds[index]);
  return kinds;
}

std::multiset<std::string> places_of(std::size_t job, const Replayed& result) {
  const Cluster& cluster = result.scenario.cluster;
  std::multiset<std::string> names;
  for (const GpuId gpu : result.places[job].gpus) names.insert(cluster.gpu_name(gpu));
  for (const int node : result.places[job].nodes) names.insert(cluster.node_name(node));
  return names;
}

void expect_same(const Replayed& one, const Replayed& other) {
  EXPECT_EQ(one.starts(), other.starts());
  EXPECT_EQ(one.finishes(), other.finishes());
  EXPECT_EQ(one.energy, other.energy);
  EXPECT_EQ(one.utilization, other.utilization);
  EXPECT_EQ(one.fragmentation, other.fragmentation);
  for (std::size_t job = 0; job < one.jobs().size(); ++job) ASSERT_EQ(places_of(job, one), places_of(job, other));
  for (const GpuTrack& track : other.timeline.tracks)
    ASSERT_THAT(track.name, testing::StartsWith(place_names({track.gpu}, other.scenario.cluster).front()));
}

TEST_P(EveryPolicy, GivesOneResultInAnyOrderOfTheNodeGroups) {
  for_each_trial(2, [](Dice& dice, std::vector<std::string> settings) {
    settings.emplace_back("scheduler.heterogeneity_aware=true");
    if (dice.one_in(2))
      settings.emplace_back(R"(cluster.failures={"gpu_mtbf": "9h", "node_mtbf": "5h", "repair": 99})");
    if (dice.one_in(2)) {
      settings.insert(settings.end(), {"scheduler.remote_gpus=exclusive", "cluster.network.nodes_per_leaf=null",
                                       R"(cluster.network.links=[{"between": ["g0", "g6"], "bandwidth": "1Gb/s"}])"});
    }
    std::vector<std::string> groups = random_groups(dice);
    const std::string jobs = list_of(30, [&] { return random_sharing_job(dice); });
    const Replayed first = replay(list_of(groups), jobs, settings);
    dice.shuffle(groups);
    expect_same(first, replay(list_of(groups), jobs, settings));
  });
}

TEST_P(EveryPolicy, StartsLikeJobsThatArriveTogetherInTheOrderOfTheList) {
  for_each_trial(1, [](Dice& dice, const std::vector<std::string>& settings) {
    const std::string keys = dice.one_of({R"("gpus": 1)", R"("gpus": 2)", R"("gpus": 0.5)"});
    int id = 99;
    const Replayed result = replay(
        R"([{"gpu": "V100", "gpus": 2}])",
        list_of(20, [&] { return fmt::format(R"({{"id": "j{}", "submit": 7, "duration": 400, {}}})", --id, keys); }),
        settings);
    EXPECT_EQ(result.jobs().front().id, "j98");
    EXPECT_TRUE(std::ranges::is_sorted(result.starts())) << testing::PrintToString(result.starts());
  });
}

constexpr auto slow = R"({"name": "slow", "gpu": "V100", "gpus": 8})";
constexpr auto fast = R"({"name": "fast", "gpu": "H100", "gpus": 8})";

TEST(GroupOrder, AJobGetsTheFasterOfTwoPlacesThatAreOtherwiseAlike) {
  for (const std::string placement : {"packed", "fastest", "pm-first", "pal", "fgd"}) {
    for (const std::string gpus : {"0.5", "1", "4", R"(8, "nodes": 1)"}) {
      const std::string job = R"([{"duration": "1h", "speed": {"H100": 2.4, "V100": 0.3}, "gpus": )" + gpus + "}]";
      for (const std::string& nodes : {list_of({slow, fast}), list_of({fast, slow})})
        EXPECT_NEAR(replay(nodes, job, {"scheduler.placement=" + placement}).makespan.value(), 1500, 1e-6)
            << placement << gpus;
    }
  }
}

TEST(GroupOrder, AJobThatMustMixTypesLeavesOutTheSlowest) {
  const Replayed result = replay(list_of({slow, fast, R"({"gpu": "A100", "gpus": 8})"}),
                                 R"([{"gpus": 16, "duration": 60, "speed": {"H100": 3, "A100": 2, "V100": 1}}])");
  EXPECT_NEAR(result.makespan.value(), 30, 1e-9);
}

TEST(GroupOrder, CountsForASchedulerThatIsBlindToTypes) {
  constexpr auto job = R"([{"duration": 60, "speed": {"H100": 3, "V100": 1}}])";
  const std::string blind = "scheduler.heterogeneity_aware=false";
  EXPECT_NEAR(replay(list_of({slow, fast}), job, {blind}).makespan.value(), 60, 1e-9);
  EXPECT_NEAR(replay(list_of({fast, slow}), job, {blind}).makespan.value(), 20, 1e-9);
}

TEST(GroupOrder, ListedSlowdownsStayWithTheirGpus) {
  const Replayed result =
      replay(R"([{"gpu": "H100"}, {"gpu": "V100"}])",
             R"([{"id": "h", "duration": 10, "gpu_type": "H100"}, {"duration": 10, "gpu_type": "V100"}])",
             {R"(cluster.variability.slowdowns={"a": [2, 1]})"});
  EXPECT_THAT(result.finishes(), are_near({20, 10}));
  EXPECT_THAT(result.gpus_of("h"), ElementsAre(0));
  EXPECT_THAT(result.gpu_types.at(0).name, testing::StartsWith("H100"));
}

TEST(GroupOrder, TellsWhichNodesShareALeafThatTrafficCrosses) {
  const auto remote_time = [](const std::vector<std::string>& groups) {
    return replay(
               list_of(groups),
               R"([{"duration": 100, "partition": "client", "gpu_type": "H100", "copy_bytes": "1TB"}])",
               {"scheduler.remote_gpus=exclusive", R"(cluster.network={"nodes_per_leaf": 2, "oversubscription": 8})"})
        .makespan;
  };
  constexpr auto client = R"({"name": "client", "gpu": "T4", "partitions": "client"})";
  EXPECT_LT(remote_time({client, fast, slow}), remote_time({client, slow, fast}));
}

}  // namespace
}  // namespace gputwin
