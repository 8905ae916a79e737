#include "hardware/format/cluster_format.hpp"
#include "tests/support/support.hpp"

namespace gputwin {
namespace {

TEST(Cluster, BillsEachNodeInUseOnceAndKnowsNoPriceThatANodeLacks) {
  const Cluster cluster = read_cluster(field_of(R"({"nodes": [
      {"gpu": "H100", "gpus": 2, "count": 2, "host_power": "500W", "price_per_hour": 3}, {"gpu": "H100"}]})"));
  const StandingCosts costs = cluster.standing_costs({0, 1, 2});
  EXPECT_EQ(costs.nodes, 2);
  EXPECT_EQ(costs.power(), Watts(1000) + cluster.type_of(0).idle_power * 3);
  EXPECT_EQ(costs.cost_of(hours(2)), 12);
  EXPECT_EQ(cluster.standing_costs({0, 4}).cost_of(hours(2)), std::nullopt);
}

TEST(Cluster, ReadsBackWhatItWrites) {
  const std::string written = write_cluster(read_cluster(field_of(R"({
      "nodes": [{"name": "a", "preset": "dgx-a100-40gb", "hosts": "g[1-2]", "cpu_speed": 2, "mig": {"reconfigure": "1min",
                 "layout": [{"devices": [0], "mig-enabled": true, "mig-devices": {"3g.20gb": 2}}]}},
                {"name": "b", "gpu": [{"base": "T4", "fp8": "1TFLOP/s"}, "V100"]}],
      "network": {"kind": "roce", "links": [{"between": ["a", "b"], "bandwidth": "1Gb/s"}]},
      "variability": {"profiles": {"x": [1, 2]}, "drift": {"spread": 0.1}}, "failures": {"node_mtbf": "9h"},
      "calibration": {"gpus": {"T4": {"kernel_latency": "3us", "idle_power": "9W"}}, "measurements": [
        {"kind": "collective", "op": "all_gather", "ranks": 2, "samples": [{"bytes": 8, "time_s": 1e-5}]}]}})")))
                                  .compact();
  EXPECT_EQ(write_cluster(read_cluster(field_of(written))).compact(), written);
  EXPECT_THAT(written, testing::HasSubstr(R"("T4":{"idle_power":"9W","kernel_latency":"3us"})"));
}

}  // namespace
}  // namespace gputwin
