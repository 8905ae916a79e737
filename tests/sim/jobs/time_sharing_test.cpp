// These tests cover adaptive GPU allocation and gang scheduling. Every expected time is worked out by hand.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tests/support/replay.hpp"
#include "workloads/jobs/policies/gang.hpp"

namespace gputwin::sim {
namespace {
using testing::HasSubstr;

constexpr auto one_gpu = R"([{"gpu": "V100"}])";
constexpr auto adaptive = "scheduler.policy=adaptive-gpu";

/// A mini-batch takes a second on the GPU.
std::string program(int submit, int steps, double cpu_speed) {
  return fmt::format(R"({{"submit": {0}, "duration": {1}, "steps": {1}, "speed": {{"V100": 1, "cpu": {2}}}}})", submit,
                     steps, cpu_speed);
}

TEST(AdaptiveGpu, PaysForTimingAJobOnCpus) {
  // The job does 10 mini-batches at 4 s, switches, and does 90 at 1 s.
  EXPECT_THAT(replay(one_gpu, "[" + program(0, 100, 0.25) + "]", {adaptive, "scheduler.migration_cost=3"}).finishes(),
              are_near({133}));
}

TEST(AdaptiveGpu, ANewcomerThatGainsMoreKeepsTheGpu) {
  // The first is on the GPU from 20 s. The second is timed on CPUs from 100 to 150 s, and then has the GPU for 990 s.
  // By then the first has done 10 + 130 + 495, and takes 365 s for the rest.
  const Replayed result =
      replay(one_gpu, "[" + program(0, 1000, 0.5) + "," + program(100, 1000, 0.2) + "]", {adaptive});
  EXPECT_THAT(result.finishes(), are_near({1505, 1140}));
}

TEST(AdaptiveGpu, ANewcomerThatGainsLessGivesItBack) {
  // The first is timed on CPUs for 50 s. The second borrows the GPU from 220 to 230 s, in which the first does two
  // mini-batches and so ends 8 s late. The second has then done 20 + 409, and does the other 571 on the GPU.
  const Replayed result =
      replay(one_gpu, "[" + program(0, 1000, 0.2) + "," + program(200, 1000, 0.5) + "]", {adaptive});
  EXPECT_THAT(result.finishes(), are_near({1048, 1619}));
  EXPECT_EQ(result.outcomes[0].migrations, 3);
}

TEST(AdaptiveGpu, LeavesAJobOnCpusIfItIsFasterThere) {
  EXPECT_THAT(replay(one_gpu, "[" + program(0, 100, 2) + "]", {adaptive}).finishes(), are_near({5 + 10 + 40}));
}

TEST(AdaptiveGpu, EndsAProbeOnceTheJobIsCertainToBeSlowThere) {
  const auto finish = [](std::string_view speeds) {
    return replay(one_gpu, fmt::format(R"([{{"duration": 10000, "speed": {{{}}}}}])", speeds), {adaptive})
        .makespan.value();
  };
  // A probe is looked at after a minute, and a mini-batch that is far from its end begins again.
  EXPECT_NEAR(finish(R"("V100": 1, "cpu": 0.02)"), 60 + 10000, 1e-6);
  EXPECT_NEAR(finish(R"("V100": 1, "cpu": 0.0001)"), 60 + 10000, 1e-6);
  EXPECT_NEAR(finish(R"("V100": 0.02, "cpu": 1)"), 60 + 10000, 1e-6);
  // A job that keeps up is timed in full.
  EXPECT_NEAR(finish(R"("V100": 1, "cpu": 0.5)"), 200 + 9900, 1e-6);
}

TEST(AdaptiveGpu, AJobOfFewMiniBatchesLosesTheTimeOfTwoToASlowProbe) {
  for (const int steps : {10, 100}) {
    const std::string job =
        fmt::format(R"([{{"duration": 10000, "steps": {}, "speed": {{"V100": 1, "cpu": 0.02}}}}])", steps);
    EXPECT_NEAR(replay(one_gpu, job, {adaptive}).makespan.value(), 10000 + 2 * 10000.0 / steps, 1e-6);
  }
}

TEST(AdaptiveGpu, AJobThatCrawlsOnCpusSoonTakesTheGpuOfOneThatDoesNot) {
  const Replayed result = replay(one_gpu, R"([{"duration": 10000, "speed": {"V100": 1, "cpu": 0.9}},
      {"submit": 10, "duration": 10000, "speed": {"V100": 1, "cpu": 0.02}}])",
                                 {adaptive});
  EXPECT_LT(result.outcomes[1].finish.value(), 10250);
  EXPECT_LT(result.makespan.value(), 10000 / 0.9);
}

TEST(AdaptiveGpu, AJobOnCpusTakesACore) {
  const Replayed result =
      replay(R"([{"gpu": "V100", "cpus": 8}])",
             R"([{"duration": 100, "speed": {"V100": 1, "cpu": 0.1}, "replicas": 20}])", {adaptive});
  EXPECT_EQ(std::ranges::count(result.starts(), 0.0), 8);
}

TEST(AdaptiveGpu, JobsHoldAGpuOnlyInTheirGpuPhases) {
  constexpr auto jobs = R"([{"duration": 40, "phases": [{"cpu": 10}, {"gpu": 10}], "replicas": 2}])";
  const Replayed held = replay(one_gpu, jobs);
  EXPECT_THAT(held.finishes(), are_near({40, 80}));
  EXPECT_NEAR(held.activity, 0.5, 1e-9);
  const Replayed lent = replay(one_gpu, jobs, {adaptive});
  EXPECT_THAT(lent.finishes(), are_near({40, 50}));
  EXPECT_NEAR(lent.utilization, 0.8, 1e-9);
}

TEST(Phases, OnlyTheGpuOnesFeelItsSpeed) {
  EXPECT_THAT(replay(one_gpu, R"([{"phases": {"cpu": 30, "gpu": 20}, "speed": {"V100": 2}}])").finishes(),
              are_near({40}));
}

constexpr auto many_nodes = R"([{"gpu": "V100", "count": 128}])";
constexpr auto two_wide_jobs = R"([{"gpus": 128, "duration": "10h", "replicas": 2}])";

Replayed gang(std::string_view settings, std::string_view jobs = two_wide_jobs) {
  return replay(many_nodes, jobs, {"scheduler.policy=gang", fmt::format("scheduler.gang={{{}}}", settings)});
}

TEST(Gang, StartsAnInteractiveJobAtOnceAndLeavesOthersAlone) {
  const Replayed result =
      gang(R"("slots": 1, "jitter": 0)",
           R"([{"gpus": 64, "duration": 100, "replicas": 2}, {"submit": 1, "gpus": 64, "duration": 50},
      {"submit": 10, "gpus": 64, "duration": 20, "interactive": true}])");
  EXPECT_THAT(result.starts(), are_near({0, 0, 100, 10}));
  EXPECT_THAT(result.finishes(), are_near({120, 100, 150, 50}));
}

TEST(Gang, JobsKeepTheirHostMemoryBetweenTurns) {
  EXPECT_THAT(replay(R"([{"gpu": "V100", "memory": "64GiB"}])",
                     R"([{"duration": 10, "memory": "30GiB", "replicas": 3}])", {"scheduler.policy=gang"})
                  .finishes(),
              are_near({20, 20, 30}));
}

/// Gives the bytes that the mean switch brings into a card of 80 GiB, in GiB.
double swapped_at_a_switch(std::string_view jobs, std::string_view node = R"("gpus": 1)") {
  const Replayed result =
      replay(fmt::format(R"([{{"gpu": "A100-SXM4-80GB", {}}}])", node), jobs, {"scheduler.policy=gang"});
  const GpuType& gpu = result.scenario.cluster.type_of(0);
  const Seconds time = result.gang.value_or(GangFigures{}).mean_switch_time;
  EXPECT_NEAR(
      result.makespan / result.jobs()[0].duration * GangSettings().slice.value(),
      (GangSettings().slice + time).value() *
          std::round(result.series.samples[0].running * result.jobs()[0].gpus / result.scenario.cluster.gpu_count()),
      1e-6);
  return gpu.pcie_bandwidth * gpu.constants.pcie_share * time / gibibytes(1);
}

TEST(Gang, WhatCannotStayResidentCrossesPcie) {
  const auto jobs = [](int count, int gibibytes, double gpus = 1) {
    return fmt::format(R"([{{"duration": "1h", "replicas": {}, "gpu_memory": "{}GiB", "gpus": {}}}])", count, gibibytes,
                       gpus);
  };
  EXPECT_NEAR(swapped_at_a_switch(jobs(4, 20)), 0, 1e-9);
  EXPECT_NEAR(swapped_at_a_switch(jobs(2, 75)), 70, 1e-6);
  // The three jobs that wait have 5 GiB between them.
  EXPECT_NEAR(swapped_at_a_switch(jobs(4, 75)), 75 - 5.0 / 3, 1e-6);
  EXPECT_NEAR(swapped_at_a_switch(jobs(4, 40, 0.5)), 80, 1e-6);
  EXPECT_NEAR(swapped_at_a_switch(jobs(2, 75, 2), R"("gpus": 2, "gpus_per_host_link": 2)"), 140, 1e-6);
}

TEST(Gang, WhatIsSwappedOutNeedsHostMemory) {
  const Replayed result =
      replay(R"([{"gpu": "A100-SXM4-80GB", "memory": "100GiB"}])",
             R"([{"duration": 10, "gpu_memory": "75GiB", "replicas": 4}])", {"scheduler.policy=gang"});
  EXPECT_EQ(std::ranges::count(result.starts(), 0.0), 2);
  EXPECT_EQ(result.completed, 4);
}

TEST(Gang, AJobTakesTurnsOnTheNodeThatHasRoomToSwap) {
  const Replayed result =
      replay(R"([{"gpu": "A100", "memory": "100GiB"}, {"gpu": "A100", "memory": "900GiB"}])",
             R"([{"duration": 10, "gpu_memory": "75GiB", "replicas": 7}])", {"scheduler.policy=gang"});
  // The small host swaps for two jobs, and the large one fills the four slots.
  EXPECT_EQ(std::ranges::count(result.starts(), 0.0), 6);
}

TEST(Gang, ATrainingSwapsTheMemoryThatItNeeds) {
  const auto switch_time = [](std::string_view gpu) {
    return replay(fmt::format(R"([{{"gpu": "{}"}}])", gpu),
                  R"([{"steps": 99, "replicas": 2, "training": {"model": "gpt2-xl", "global_batch": 1}}])",
                  {"scheduler.policy=gang"})
        .gang.value_or(GangFigures{})
        .mean_switch_time;
  };
  EXPECT_EQ(switch_time("H200"), Seconds());
  EXPECT_GT(switch_time("A100-SXM4-40GB"), Seconds(0.1));
}

TEST(Gang, ATrainingSwapsOnlyIntoHostMemoryThatIsFree) {
  const auto started_at_once = [](std::string_view memory) {
    const Replayed result =
        replay(fmt::format(R"([{{"gpu": "A100-SXM4-40GB", "memory": "{}"}}])", memory),
               R"([{"steps": 99, "replicas": 2, "training": {"model": "gpt2-xl", "global_batch": 1}}])",
               {"scheduler.policy=gang"});
    EXPECT_EQ(result.completed, 2);
    return std::ranges::count(result.starts(), 0.0);
  };
  EXPECT_EQ(started_at_once("40GiB"), 2);
  EXPECT_EQ(started_at_once("1GiB"), 1);
}

TEST(Gang, UnicastPaysForEachNodeAndBroadcastForEachLoss) {
  const Replayed unicast = gang(R"("switch": "unicast", "message_time": "2ms", "switch_cost": "10ms")");
  EXPECT_NEAR(unicast.makespan / hours(20), (0.5 + 0.254 + 0.01) / 0.5, 1e-9);
  EXPECT_NEAR(unicast.gang.value_or(GangFigures{}).mean_switch_time.value(), 0.264, 1e-9);
  EXPECT_NEAR(gang(R"("switch": "broadcast", "loss": 0.001)").makespan / hours(20), 0.501 / 0.5 / std::pow(0.999, 128),
              1e-9);
}

TEST(Gang, AutoEndsUpWithTheFasterMethod) {
  for (const double loss : {0.0, 0.002, 0.02}) {
    const auto with = [&](std::string_view method) {
      return gang(fmt::format(R"("switch": "{}", "loss": {})", method, loss));
    };
    const Replayed chosen = with("auto");
    EXPECT_NEAR(chosen.makespan / std::min(with("unicast").makespan, with("broadcast").makespan), 1,
                loss == 0 ? 1e-9 : 0.015);
    EXPECT_NEAR(chosen.gang.value_or(GangFigures{}).broadcast_share, loss < 0.01 ? 1 : 0, 0.04);
  }
}

TEST(Gang, CountsAMonthOfSlices) {
  const Replayed result =
      gang(R"("slice": "100ms", "jitter": 0)", R"([{"gpus": 128, "duration": "15d", "replicas": 2}])");
  EXPECT_NEAR(result.gang.value_or(GangFigures{}).switches, 30 * 86400 * 10, 1e-3);
}

TEST(TimeSharing, RefusesWhatContradictsIt) {
  for (const std::string policy : {"gang", "adaptive-gpu"}) {
    for (const std::string setting : {"round=60", "sticky=false", "remote_gpus=shared"}) {
      EXPECT_THAT(refusal_of([&] {
                    replay(one_gpu, R"([{"duration": 1}])", {"scheduler.policy=" + policy, "scheduler." + setting});
                  }),
                  HasSubstr("itself decides"));
    }
  }
}

}  // namespace
}  // namespace gputwin::sim
