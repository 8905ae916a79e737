// Every expected time here is worked out by hand.

#include "base/random.hpp"
#include "formats/scenario_format.hpp"
#include "tests/support/replay.hpp"
#include "workloads/jobs/policies/gavel_shares.hpp"
#include "workloads/jobs/scheduling/solvers.hpp"

namespace gputwin {
namespace {
using testing::ElementsAre;
using testing::HasSubstr;

constexpr auto one_gpu = R"([{"gpu": "V100"}])";
constexpr auto four_gpus = R"([{"gpu": "V100", "gpus": 4}])";
constexpr auto fast_and_slow = R"([{"name": "slow", "gpu": "K80"}, {"name": "fast", "gpu": "V100"}])";
constexpr auto four_jobs =
    R"([{"gpus": 3, "duration": 10, "time_limit": 10}, {"gpus": 4, "duration": 5, "time_limit": 5},
                               {"duration": 20, "time_limit": 20}, {"duration": 10, "time_limit": 10}])";

TEST(Fifo, ABlockedJobHoldsUpTheRest) {
  const Replayed result = replay(four_gpus, four_jobs);
  EXPECT_THAT(result.starts(), are_near({0, 10, 15, 15}));
  EXPECT_DOUBLE_EQ(result.jct.mean.value(), 21.25);
  EXPECT_DOUBLE_EQ(result.wait.mean.value(), 10);
  EXPECT_DOUBLE_EQ(result.utilization, 80.0 / (4 * 35));
  EXPECT_DOUBLE_EQ(result.fragmentation, 60.0 / (4 * 35));
  EXPECT_DOUBLE_EQ(result.mean_queue, 40.0 / 35);
  EXPECT_EQ(result.longest_queue, 3);
}

TEST(Fifo, ButOnlyInItsOwnPartition) {
  const Replayed result = replay(
      R"([{"gpu": "V100", "partitions": "a"}, {"gpu": "V100", "partitions": "b"}])",
      R"([{"duration": 10, "partition": "a", "replicas": 2}, {"duration": 10, "partition": "b"}, {"duration": 1, "partition": "c"}])");
  EXPECT_THAT(result.starts(), are_near({0, 10, 0, 0}));
  EXPECT_THAT(result.rejections.at(0).reason, HasSubstr(R"(partition "c")"));
  EXPECT_EQ(result.partitions.at(0).mean_wait, Seconds(5));
}

TEST(Fifo, RoundsDelayStartsButNotFinishes) {
  EXPECT_THAT(replay(one_gpu, R"([{"submit": 1, "duration": 70, "replicas": 2}])", {"scheduler.round=60"}).finishes(),
              are_near({130, 250}));
}

TEST(Fifo, CpusAndMemoryAreResources) {
  constexpr auto node = R"([{"gpu": "V100", "gpus": 4, "cpus": 8, "memory": "64GiB"}])";
  EXPECT_THAT(replay(node, R"([{"duration": 10, "cpus": 4, "replicas": 3}])").starts(), are_near({0, 0, 10}));
  EXPECT_THAT(
      replay(node, R"([{"gpus": 0, "duration": 10, "memory": "40GiB"}, {"duration": 10, "memory": "40GiB"}])").starts(),
      are_near({0, 10}));
  EXPECT_THAT(replay(node, R"([{"duration": 1, "cpus": 9}])").rejections.at(0).reason, HasSubstr("CPUs"));
}

TEST(Backfill, UsesTheGapBeforeTheReservation) {
  EXPECT_THAT(replay(four_gpus, four_jobs, {"scheduler.policy=easy-backfill"}).starts(), are_near({0, 10, 15, 0}));
}

TEST(Backfill, GoesByTheLimitAndLetsALongJobHaveTheSpare) {
  constexpr auto jobs =
      R"([{"gpus": 2, "duration": 10}, {"gpus": 3, "duration": 5}, {"duration": 1, "time_limit": 99, "replicas": 2}])";
  EXPECT_THAT(replay(four_gpus, jobs, {"scheduler.policy=easy-backfill"}).starts(), are_near({0, 10, 0, 1}));
}

TEST(TimeLimits, EndAJobOnlyWhereEnforced) {
  constexpr auto job = R"([{"duration": 10, "time_limit": 4}])";
  EXPECT_EQ(replay(one_gpu, job).makespan, Seconds(10));
  const Replayed result = replay(one_gpu, job, {"scheduler.enforce_time_limits=true"});
  EXPECT_EQ(result.makespan, Seconds(4));
  EXPECT_EQ(result.timed_out, 1);
}

TEST(Priority, FairShareFavoursTheUserWhoHadLess) {
  constexpr auto jobs =
      R"([{"user": "a", "duration": 100, "replicas": 2}, {"user": "b", "submit": 50, "duration": 100}])";
  EXPECT_THAT(replay(one_gpu, jobs, {"scheduler.priority.fair_share=1000"}).starts(), are_near({0, 200, 100}));
  // At 100 s the factors are 1/4 and 1, and the ages 1 and 1/2: age wins from a weight of 1,500.
  const auto with_age = [&](const std::string& weight) {
    return replay(one_gpu, jobs, {R"(scheduler.priority={"fair_share": 1000, "max_age": 100, "age": )" + weight + "}"})
        .starts();
  };
  EXPECT_THAT(with_age("1490"), are_near({0, 200, 100}));
  EXPECT_THAT(with_age("1510"), are_near({0, 100, 200}));
}

TEST(Priority, ReordersTheQueueBetweenEvents) {
  // The large job would hold up the small one for ten days, but the first job uses up its owner's share.
  constexpr auto by_share = R"([{"user": "a", "gpus": 2, "duration": "10d"}, {"user": "a", "gpus": 4, "duration": 60},
      {"user": "b", "duration": "11d"}])";
  // The small job is half a point behind once the large one is as old as counts, and makes that up in 5,000 s.
  constexpr auto by_age = R"([{"gpus": 2, "duration": "10d"}, {"submit": 1, "gpus": 4, "duration": 60},
      {"submit": 10001, "priority": 0.5, "duration": "11d"}])";
  for (const std::string policy : {"scheduler.policy=fifo", "scheduler.policy=easy-backfill"}) {
    EXPECT_NEAR(replay(four_gpus, by_share, {policy, "scheduler.priority.fair_share=1000"}).starts()[2], 300, 1e-6);
    EXPECT_NEAR(replay(four_gpus, by_age, {policy, R"(scheduler.priority={"age": 1, "max_age": 10000})"}).starts()[2],
                10001 + 5100, 1e-6);
  }
}

TEST(Srtf, PreemptsAndPaysForIt) {
  const Replayed result = replay(one_gpu, R"([{"duration": 100}, {"submit": 10, "duration": 20}])",
                                 {"scheduler.policy=srtf", "scheduler.preemption_cost=7"});
  EXPECT_THAT(result.finishes(), are_near({127, 30}));
  EXPECT_EQ(result.preemptions, 1);
}

TEST(Srtf, PaysTheStartCostAtEveryStart) {
  const Replayed result = replay(one_gpu, R"([{"duration": 100}, {"submit": 10, "duration": 20}])",
                                 {"scheduler.policy=srtf", "scheduler.start_cost=3"});
  EXPECT_THAT(result.finishes(), are_near({100 + 20 + 3 * 3, 10 + 3 + 20}));
}

TEST(Scheduler, OpensAgainWithAStartCostThatIsTooLongForARestart) {
  const Scenario given = scenario_of(R"({"cluster": {"nodes": [{"gpu": "V100"}]}, "jobs": [{"duration": 1}]})",
                                     {"scheduler.start_cost=960h", "scheduler.migration_cost=5s"});
  const Scheduler stored = std::get<JobList>(make_scenario(write_scenario(given)).workload).scheduler;
  EXPECT_EQ(stored.preemption_cost, hours(960));
  EXPECT_EQ(stored.migration_cost, Seconds(5));
}

TEST(Las, TakesTurnsInRounds) {
  EXPECT_THAT(replay(one_gpu, R"([{"duration": 30, "replicas": 2}])", {"scheduler.policy=las", "scheduler.round=10"})
                  .finishes(),
              are_near({50, 60}));
}

TEST(Las, RanksAgainAsServiceAccrues) {
  // The newcomer is never more than a turn, or a tenth, ahead of the job that it displaced.
  for (const Seconds length : {Seconds(600), hours(10)}) {
    const std::string jobs =
        R"([{"duration": )" + std::to_string(length.value()) + R"(}, {"submit": 60, "duration": "10d"}])";
    const Replayed result = replay(one_gpu, jobs, {"scheduler.policy=las"});
    EXPECT_NEAR(result.outcomes[0].finish / length, 2, 0.1 + 1e-9);
    EXPECT_LT(result.preemptions, 120);
  }
}

TEST(Las, SpendsAtMostATenthOfItsTimeOnRestarts) {
  const Replayed result = replay(one_gpu, R"([{"duration": "9h", "replicas": 2}])",
                                 {"scheduler.policy=las", "scheduler.preemption_cost=5min"});
  EXPECT_GT(result.preemptions, 4);
  EXPECT_LE(result.makespan * 0.9, hours(18));
}

TEST(Shares, BookTheirGpuMemoryBesideTheirTime) {
  constexpr auto card = R"([{"gpu": "A100-SXM4-80GB"}])";
  EXPECT_EQ(replay(card, R"([{"duration": "1h", "gpus": 0.1, "gpu_memory": "40GiB", "replicas": 10}])").makespan,
            hours(5));
  EXPECT_THAT(
      replay(
          card,
          R"([{"duration": 9, "gpus": 0.9, "gpu_memory": "8GiB"}, {"duration": 9, "gpus": 0.1, "gpu_memory": "72GiB"}])")
          .starts(),
      are_near({0, 0}));
}

TEST(Tiresias, DemotesAJobAtItsThresholdOfGpuTime) {
  constexpr auto jobs = R"([{"gpus": 4, "duration": 100}, {"submit": 1, "gpus": 4, "duration": 5}])";
  EXPECT_THAT(replay(four_gpus, jobs, {"scheduler.policy=tiresias", "scheduler.thresholds=40"}).finishes(),
              are_near({105, 15}));
}

TEST(Tiresias, PromotesAStarvedJob) {
  constexpr auto jobs =
      R"([{"id": "long", "duration": 15}, {"submit": 1, "duration": 9, "replicas": 5}, {"submit": 40, "duration": 9}])";
  const std::string settings = R"(scheduler={"policy": "tiresias", "thresholds": 10})";
  EXPECT_NEAR(replay(one_gpu, jobs, {settings}).of("long").finish.value(), 69, 1e-6);
  EXPECT_NEAR(replay(one_gpu, jobs, {settings, "scheduler.promote_after=1"}).of("long").finish.value(), 60, 1e-6);
}

TEST(Gavel, FindsTheFairLevelOfItsPapersExample) {
  EXPECT_NEAR(gavel::max_min_fair({{1, {4, 1}}, {1, {3, 1}}, {1, {2, 1}}}, {1, 1}).objective, 8.0 / 11, 1e-7);
}

TEST(Gavel, FindsTheLeastMakespan) {
  // Each job has each GPU half the time, and so runs at 1.5.
  const gavel::Claim claim{.speeds = {2, 1}, .remaining = Seconds(300)};
  EXPECT_NEAR(gavel::least_makespan({claim, claim}, {1, 1}).objective, 200, 1e-4);
  EXPECT_NEAR(replay(fast_and_slow, R"([{"duration": 300, "speed": {"V100": 2, "K80": 1}, "replicas": 2}])",
                     {"scheduler.policy=gavel-makespan", "scheduler.round=10"})
                  .makespan.value(),
              200, 1e-6);
}

TEST(Gavel, MovesAJobToTheFastGpuOnceItIsFree) {
  const Replayed result =
      replay(fast_and_slow, R"([{"duration": 100, "speed": {"V100": 1, "K80": 0.25}, "replicas": 2}])",
             {"scheduler.policy=gavel-fifo", "scheduler.round=10", "scheduler.migration_cost=3"});
  EXPECT_THAT(result.finishes(), are_near({100, 178}));
  EXPECT_EQ(result.migrations, 1);
}

TEST(Gavel, RefusesRoundsThatARestartWouldFill) {
  EXPECT_THAT(
      refusal_of([] { replay(one_gpu, four_jobs, {"scheduler.policy=gavel-fair", "scheduler.preemption_cost=6min"}); }),
      HasSubstr("make the round longer"));
}

TEST(Sia, GivesTheFastGpuToTheJobThatGainsMost) {
  constexpr auto jobs =
      R"([{"id": "flat", "duration": 100, "speed": {"V100": 1.1, "K80": 1}}, {"id": "steep", "duration": 500, "speed": {"V100": 5, "K80": 1}}])";
  EXPECT_THAT(replay(fast_and_slow, jobs, {"scheduler.policy=sia"}).finishes(), are_near({100, 100}));
}

TEST(Sia, DoublesAnElasticJobEachRound) {
  const Replayed result = replay(
      R"([{"preset": "dgx-a100-80gb"}])",
      R"([{"id": "a", "max_gpus": 4, "steps": 2000, "training": {"model": "gpt2", "global_batch": 64, "micro_batch": 8}}])",
      {"scheduler.policy=sia"});
  EXPECT_THAT(result.gpus_of("a"), ElementsAre(0, 1, 2, 3));
  EXPECT_EQ(result.migrations, 2);
  EXPECT_EQ(result.timeline.tracks[3].lanes.at(0).spans.at(0).start, Seconds(120));
}

using Items = std::vector<std::vector<KnapsackOption>>;

double best_by_trying_all(const Items& items, std::size_t item, std::vector<int> room) {
  if (item == items.size()) return 0;
  double best = best_by_trying_all(items, item + 1, room);
  for (const KnapsackOption& option : items[item]) {
    room[option.sack] -= option.size;
    if (room[option.sack] >= 0) best = std::max(best, option.gain + best_by_trying_all(items, item + 1, room));
    room[option.sack] += option.size;
  }
  return best;
}

TEST(Knapsack, AgreesWithTryingEverything) {
  Random random(1, Chance::policy);
  for (int trial = 0; trial < 30; ++trial) {
    Items items(5);
    for (auto& options : items) {
      for (int option = 0; option < 3; ++option)
        options.push_back({option % 2, 1 << random.below(3), random.uniform()});
    }
    double gain = 0;
    const std::vector<int> chosen = choose_options(items, {4, 6});
    for (std::size_t item = 0; item < items.size(); ++item)
      gain += chosen[item] < 0 ? 0 : items[item][chosen[item]].gain;
    EXPECT_NEAR(gain, best_by_trying_all(items, 0, {4, 6}), 1e-12);
  }
}

TEST(Registry, SuggestsTheNearestName) {
  EXPECT_THAT(refusal_of([] { replay(one_gpu, four_jobs, {"scheduler.policy=tiresia"}); }), HasSubstr("tiresias"));
  EXPECT_THAT(run_gputwin({"list", "policies"}).out, testing::AllOf(HasSubstr("easy-backfill"), HasSubstr("pm-first")));
}

}  // namespace
}  // namespace gputwin
