#include "hardware/network/links.hpp"
#include "tests/support/replay.hpp"

namespace gputwin::sim {
namespace {
using testing::HasSubstr;

/// The server has too few cores for any of these tests' jobs.
constexpr auto server_and_clients = R"([{"gpu": "V100", "gpus": 2, "cpus": 1, "nic_bandwidth": "400Gb/s"},
                                        {"gpus": 0, "count": 2, "cpus": 4, "nic_bandwidth": "400Gb/s"}])";
constexpr auto exclusive = "scheduler.remote_gpus=exclusive";

TEST(RemoteGpus, ServeJobsOnNodesWithoutAny) {
  constexpr auto jobs = R"([{"cpus": 4, "duration": 10, "replicas": 3}])";
  EXPECT_THAT(replay(server_and_clients, jobs).rejections.at(0).reason, HasSubstr("CPUs"));
  const Replayed result = replay(server_and_clients, jobs, {exclusive});
  EXPECT_THAT(result.finishes(), are_near({10, 10, 20}));
  EXPECT_EQ(result.remote_jobs, 3);
  EXPECT_EQ(replay(server_and_clients, R"([{"cpus": 1, "duration": 10}])", {exclusive}).remote_jobs, 0)
      << "local GPUs come first";
}

TEST(RemoteGpus, CostARoundTripForEachCall) {
  const Replayed result = replay(server_and_clients, R"([{"cpus": 4, "duration": 10, "gpu_calls": 1e5}])",
                                 {exclusive, "cluster.nodes.1.host_latency=20us"});
  const Seconds hop = result.scenario.cluster.network.constants_for(NetworkKind::infiniband).hop_latency;
  EXPECT_NEAR(result.makespan.value(), 10 + 1e5 * 2 * (hop.value() + 20e-6), 1e-9);
}

TEST(RemoteGpus, SlowHostsSlowOnlyTheHostsPart) {
  EXPECT_NEAR(replay(server_and_clients, R"([{"cpus": 4, "duration": 10, "gpu_busy": 0.8}])",
                     {exclusive, "cluster.nodes.1.cpu_speed=0.25"})
                  .makespan.value(),
              8 + 2 * 4, 1e-9);
}

/// Gives the time that 1 TB of copies takes over PCIe, and the job's time when they are remote.
std::pair<double, double> copy_times(std::vector<std::string> overrides) {
  overrides.emplace_back(exclusive);
  const Replayed result =
      replay(server_and_clients, R"([{"cpus": 4, "duration": 1000, "copy_bytes": "1TB"}])", overrides);
  const Links links(result.scenario.cluster);
  return {1e12 / links.capacity(links.pcie(0, Direction::in)).value(), result.makespan.value()};
}

TEST(RemoteGpus, CopyNearlyAsFastAsLocalOnesOnAFastNetwork) {
  const auto [local, time] = copy_times({});
  EXPECT_NEAR(time, 1000 - local + local / 0.985, 1e-6);
}

TEST(RemoteGpus, BeatLocalOnesAtPageableCopies) {
  // Locally the 100 s of staging and the transfer follow one another; remotely they overlap.
  const auto [local, time] = copy_times({"jobs.0.pageable=true"});
  EXPECT_NEAR(time, 1000 - (100 + local) + std::max(100.0, local) / 0.985, 1e-6);
  EXPECT_LT(time, 1000);
}

TEST(RemoteGpus, ContendForTheServersNic) {
  const std::string slow = "cluster.nodes.0.nic_bandwidth=1Gb/s";
  const Cluster cluster = replay(server_and_clients, R"([{"duration": 1}])", {slow}).scenario.cluster;
  const double on_the_wire = 1e12 / (125e6 * cluster.network.constants_for(NetworkKind::infiniband).bandwidth_share);
  const auto [local, alone] = copy_times({slow});
  EXPECT_NEAR(alone, 1000 - local + on_the_wire / 0.985, 1e-6);
  EXPECT_NEAR(copy_times({slow, "jobs.0.replicas=2"}).second, 2 * on_the_wire, 1e-3);
}

TEST(RemoteGpus, AreSharedByMemoryAndThenInTime) {
  const auto finishes = [](const std::string& busy) {
    return replay(R"([{"gpu": "V100-SXM2-32GB"}])", R"([{"duration": 100, "gpu_memory": "10GiB", "replicas": 4}])",
                  {"scheduler.remote_gpus=shared", "jobs.0.gpu_busy=" + busy})
        .finishes();
  };
  EXPECT_THAT(finishes("0.3"), are_near({100, 100, 100, 200}));
  EXPECT_THAT(finishes("0.5"), are_near({150, 150, 150, 250}));
}

TEST(RemoteGpus, AreSharedOnlyOnceNoneIsIdle) {
  EXPECT_THAT(replay(server_and_clients, R"([{"duration": 100, "cpus": 1, "gpu_memory": "1GiB", "replicas": 2}])",
                     {"scheduler.remote_gpus=shared"})
                  .finishes(),
              are_near({100, 100}));
}

TEST(RemoteGpus, PayOnInfinibandButNotOnASlowNetwork) {
  const Seconds without = replay_example("remote-gpus", {"scheduler.remote_gpus=off"}).makespan;
  EXPECT_LT(replay_example("remote-gpus").makespan, without * 0.8);
  EXPECT_GT(replay_example("remote-gpus", {"cluster.nodes.0.nic_bandwidth=100Mb/s"}).makespan, without);
}

}  // namespace
}  // namespace gputwin::sim
