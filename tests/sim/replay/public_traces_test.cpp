#include "tests/sim/replay/replay_support.hpp"
#include "traces/execution/execution_traces.hpp"

namespace gputwin::sim {
namespace {

class PublicTraces : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(path("kineto"))) GTEST_SKIP() << "needs the public data in " << path("");
  }

  static std::string path(const std::string& name) { return shared_path("data/fabric/" + name); }
};

TEST_F(PublicTraces, ReplayOnTheirOwnHardwareWithinTenPercent) {
  const auto expect_step = [](const std::string& name, std::string_view node, double milliseconds) {
    const ReplayResult result = replayed(path("kineto/" + name), fmt::format(R"({{"nodes": [{}]}})", node));
    EXPECT_NEAR(result.measured_step_time.value_or(Seconds()).value() * 1e3, milliseconds, 0.1) << name;
    EXPECT_NEAR(result.step_time.value() * 1e3 / milliseconds, 1, 0.1) << name;
    EXPECT_GT(result.modelled_transfers, result.kept_transfers) << name;
  };
  expect_step("dlrm_8xv100", R"({"preset": "dgx-1-v100"})", 19.9);
  expect_step("dlrm_8xv100/rank7.json.gz", R"({"preset": "dgx-1-v100"})", 12.5);
  expect_step("ddp_2xa100_rank0_metadata.json.gz", R"({"gpu": "A100-SXM4-40GB", "gpus": 2})", 222.4);
  expect_step("world16_a100_rank0.json.gz", R"({"preset": "dgx-a100-80gb", "count": 2})", 214.8);
  expect_step("world128_sampled", R"({"preset": "dgx-a100-40gb", "count": 16})", 619.3);
}

TEST_F(PublicTraces, OfChakraAreRead) {
  const std::string node = nodes_of(R"("A100")", 8);
  for (const std::string op : {"all_reduce", "all_to_all"}) {
    EXPECT_NEAR(in_microseconds(replayed(path("chakra/" + op + "_8"), node).step_time),
                collective_time(op, 1 << 20, node), 1e-3);
  }
  const ReplayResult ring = replayed(path("chakra/custom_ring_8"), node);
  EXPECT_EQ(ring.modelled_transfers, 8 * 2 * 14);
  EXPECT_GT(in_microseconds(ring.step_time), 14 * collective_time("send_recv", 1 << 17, node) * 0.99);
  EXPECT_EQ(traces::read_execution_traces(path("chakra/feeder_real")).at(0).ops.size(), 3664);
  const ReplayResult real = replayed(path("chakra/feeder_real"), node);
  EXPECT_EQ(real.modelled_transfers, 7);
  EXPECT_FALSE(real.measured_step_time.has_value());
}

}  // namespace
}  // namespace gputwin::sim
