#include "sim/simulate.hpp"
#include "tests/support/replay.hpp"

namespace gputwin {
namespace {
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

std::vector<std::string> assumed(const std::string& nodes, const std::string& jobs,
                                 const std::vector<std::string>& settings = {}) {
  return simulate(scenario_of(R"({"cluster": {"nodes": )" + nodes + R"(}, "jobs": )" + jobs + "}", settings))
      .result.assumed;
}

constexpr auto old_and_new =
    R"([{"name": "old", "gpu": "A100", "gpus": 4, "partitions": "p"}, {"name": "new", "gpu": "H100", "gpus": 2}])";

TEST(AssumedOfJobs, NamesTheGpusThatNoJobCanUseAndWhy) {
  const auto idle = [](const char* why) {
    return Contains(AllOf(HasSubstr(R"("new": no job can use their 2 H100)"), HasSubstr(why)));
  };
  constexpr auto a100_only = R"([{"duration": 1, "speed": {"A100": 1}}])";
  EXPECT_THAT(assumed(old_and_new, a100_only), idle(R"(no "speed")"));
  EXPECT_THAT(assumed(old_and_new, R"([{"duration": 1, "gpu_type": "A100"}])"), idle(R"("gpu_type")"));
  EXPECT_THAT(assumed(old_and_new, R"([{"duration": 1, "partition": "p"}])"), idle("partition"));
  EXPECT_THAT(assumed(old_and_new, R"([{"duration": 1, "gpus": 4, "nodes": 1}])"), idle("need more GPUs"));
  EXPECT_THAT(assumed(old_and_new, a100_only, {"cluster.nodes.1.count=0"}), Not(Contains(HasSubstr("H100"))));
  EXPECT_THAT(assumed(old_and_new, R"([{"duration": 1, "speed": {"A100": 1, "H100": 2}}])"),
              Not(Contains(HasSubstr("H100"))));
}

TEST(AssumedOfJobs, CountsTheJobsThatAnUnlistedSpeedKeepsOffAType) {
  EXPECT_THAT(assumed(old_and_new, R"([{"duration": 1, "speed": {"A100": 1}, "replicas": 3},
      {"duration": 1, "speed": {"A100": 1, "H100": 0}}, {"duration": 1, "speed": {"H100": 2, "A100": 1}}])"),
              Contains(HasSubstr("3 jobs cannot use the H100")));
}

TEST(AssumedOfJobs, NamesIdleSlicesAndFittedSpeeds) {
  constexpr auto node =
      R"([{"gpu": "A30", "gpus": 2, "mig": {"layout": [{"devices": [0], "mig-enabled": true, "mig-devices": {"1g.6gb": 4}}]}}])";
  EXPECT_THAT(assumed(node, R"([{"duration": 1}])"), Contains(HasSubstr("no job can use their 4 A30 MIG 1g.6gb")));
  EXPECT_THAT(assumed(node, R"([{"duration": 1, "gpu_memory": "2GiB"}])"),
              Contains(HasSubstr("1 job ran on MIG slices")));
}

TEST(AssumedOfJobs, AGuessGoesAwayOnceItIsStated) {
  struct Case {
    const char* guess;
    std::vector<std::string> settings;
    const char* statement;
  };
  const std::vector<Case> cases{
      {"starts again in no time", {"scheduler.policy=las"}, "scheduler.preemption_cost=0"},
      {"nothing to swap", {"scheduler.policy=gang"}, "jobs.0.gpu_memory=1GiB"},
      {"never keeps them apart", {"jobs.0.gpus=0.5"}, "jobs.0.gpu_memory=1GiB"},
      {"cores for any number", {"jobs.0.gpus=0"}, "cluster.nodes.0.cpus=8"},
      {"room for any number", {"jobs.0.memory=9GiB"}, "cluster.nodes.0.memory=64GiB"},
      {"knows the true length", {"scheduler.policy=easy-backfill"}, "jobs.0.time_limit=1h"},
      {"starting again", {"cluster.failures.gpu_mtbf=900h"}, "scheduler.checkpoint.interval=1h"},
      {"1,000 mini-batches",
       {"scheduler.policy=adaptive-gpu", R"(jobs.0.speed={"V100": 1, "cpu": 0.5})"},
       "jobs.0.steps=99"}};
  for (auto [guess, settings, statement] : cases) {
    constexpr auto jobs = R"([{"duration": 300, "replicas": 2}])";
    EXPECT_THAT(assumed(R"([{"gpu": "V100"}])", jobs, settings), Contains(HasSubstr(guess)));
    settings.emplace_back(statement);
    EXPECT_THAT(assumed(R"([{"gpu": "V100"}])", jobs, settings), Not(Contains(HasSubstr(guess))));
  }
}

}  // namespace
}  // namespace gputwin
