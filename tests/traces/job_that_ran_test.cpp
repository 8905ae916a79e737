// A job that really ran is not rejected on the cluster that ran it.

#include <fmt/ranges.h>

#include <map>
#include <random>

#include "tests/traces/slurm_dump.hpp"

namespace gputwin::traces {
namespace {
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(AJobThatRan, TakesItsCpusAndMemoryByNode) {
  constexpr auto nodes = R"([{"gpu": "V100", "gpus": 4, "count": 2, "cpus": 40, "memory": "90GiB"}])";
  for (const char* got : {"cpu=80,mem=180G,gres/gpu=7,node=2", "cpu=80,mem=180G,gres/gpu=1,node=2"}) {
    EXPECT_NEAR(seconds_of(nodes, holding(got)), 100, 1e-6);
    EXPECT_NEAR(seconds_of(nodes, {.got = got}), 100, 1e-6);
  }
  const Replayed full =
      replayed(nodes, dump({holding("cpu=80,gres/gpu=5,node=2"), holding("cpu=1,gres/gpu=1,node=1", "2")}));
  EXPECT_THAT(full.starts(), are_near({0, 100}));
  EXPECT_THAT(replay(nodes, R"([{"duration": 9, "gpus": 5, "nodes": 2, "cpus": 80}])").finishes(), are_near({9}));
  EXPECT_EQ(replayed(nodes, dump({holding("cpu=82,gres/gpu=5,node=2")})).rejections.size(), 1);
}

TEST(AJobThatRan, MayCountTheThreadsOfAPresetsCores) {
  // The presets have 40 and 128 cores.
  constexpr auto nodes = R"([{"preset": "dgx-1-v100"}, {"preset": "dgx-a100-80gb"}])";
  const auto on_v100 = [](int cpus, const char* id) {
    return holding(fmt::format("cpu={},gres/gpu:v100=1,node=1", cpus), id);
  };
  const Replayed result = replayed(nodes, dump({on_v100(60, "1"), on_v100(20, "2"), on_v100(2, "3")}));
  EXPECT_THAT(result.starts(), are_near({0, 0, 100}));
  EXPECT_THAT(guesses_of(result.scenario), ElementsAre(HasSubstr("threads")));
  EXPECT_THAT(replayed(nodes, dump({on_v100(40, "1"), on_v100(2, "2")})).starts(), are_near({0, 100}));
  const Row on_cpus{.got = "cpu=80,node=1", .nodes = "d1"};
  EXPECT_NEAR(seconds_of(R"([{"preset": "dgx-1-v100", "hosts": "d1"}])", on_cpus), 100, 1e-6);
}

TEST(AJobThatRan, KeepsItsCpusOnNodesThatStateTheirs) {
  for (const int cpus : {19, 20, 21, 39, 40}) {
    const Replayed result =
        replayed(fmt::format(R"([{{"gpu": "V100", "cpus": {}}}])", cpus), dump({holding("cpu=40,gres/gpu=1,node=1")}));
    EXPECT_EQ(result.rejections.empty(), cpus == 40) << cpus;
  }
}

TEST(AJobThatRan, MayNameItsGpuAsTheSiteDoes) {
  constexpr auto nodes = R"([{"gpu": "V100", "hosts": "v1"}, {"gpu": "A100", "hosts": "a1"}])";
  Row row = holding("gres/gpu:big=1");
  Row twin = holding("gres/gpu:big=1", "2");
  const Replayed result = replayed(nodes, dump({row, twin}));
  EXPECT_THAT(result.starts(), are_near({0, 0}));
  EXPECT_THAT(guesses_of(result.scenario), ElementsAre(HasSubstr(R"("big" is taken for any)")));
  row.nodes = "a1";
  twin.nodes = "a1";
  EXPECT_THAT(replayed(nodes, dump({row, twin})).starts(), are_near({0, 100}));
}

TEST(AJobThatRan, MayNameAVariantOfTheClustersFamily) {
  for (const char* got : {"gres/gpu:nvidia_a100_80gb_pcie=1", "gres/gpu:a100_40=1"})
    EXPECT_NEAR(seconds_of(a100, holding(got), {speed_rule}), 100, 1e-6);
  EXPECT_EQ(replayed(R"([{"gpu": "A100-SXM4-40GB"}])", dump({holding("gres/gpu:a100_80=1")})).rejections.size(), 1);
}

TEST(AJobThatRan, IsRejectedForATypeThatItAskedForAndNotForAGuess) {
  EXPECT_EQ(replayed(a100, dump({holding("gres/gpu:v100=1")})).rejections.size(), 1);
  const Row untold{.asked = "", .got = "gres/gpu:v100=1"};
  EXPECT_NEAR(seconds_of(a100, untold, {speed_rule}), 25, 1e-6);
  EXPECT_THAT(guesses_of(scenario_with(a100, dump({untold}))), ElementsAre(HasSubstr("accept any")));
}

TEST(AJobThatRan, OutlivesItsPartitionUnlessItRanElsewhere) {
  constexpr auto nodes = R"([{"gpu": "V100", "partitions": "new", "hosts": "v1"}])";
  const auto rejected = [&](const Row& row) { return replayed(nodes, dump({row, {.id = "2"}})).rejections.size(); };
  EXPECT_EQ(rejected({.partition = "old"}), 0);
  EXPECT_EQ(rejected({.asked = "cpu=1", .got = "cpu=1", .partition = "old", .nodes = "v1"}), 0);
  EXPECT_EQ(rejected({.asked = "cpu=1", .got = "cpu=1", .partition = "old"}), 1);
  EXPECT_EQ(rejected({.partition = "old", .nodes = "t7"}), 1);
  EXPECT_EQ(rejected({.got = "gres/gpu:t4=1", .partition = "old"}), 1);
  EXPECT_THAT(replayed(nodes, "1 0 0 30 1 -1 -1 1 60 -1 1 4 4 -1 1 3 -1 -1\n").finishes(), are_near({30}));
  constexpr auto emptied =
      R"([{"gpu": "V100", "partitions": "new"}, {"gpu": "V100", "partitions": "old", "count": 0}])";
  EXPECT_EQ(replayed(emptied, dump({{.partition = "old"}})).rejections.size(), 1);
}

TEST(AJobThatRan, IsNeverRejectedOnItsCluster) {
  struct Node {
    const char* type;
    int gpus;
    int cpus;
    int gibibytes;
  };
  constexpr std::array<Node, 4> nodes{
      {{"a100", 4, 64, 500}, {"a100", 4, 64, 500}, {"v100", 2, 24, 700}, {"t4", 8, 48, 90}}};
  std::vector<std::string> groups;
  groups.reserve(nodes.size());
  for (const Node& node : nodes) {
    groups.push_back(fmt::format(R"({{"gpu": "{}", "gpus": {}, "cpus": {}, "memory": "{}GiB"}})", node.type, node.gpus,
                                 node.cpus, node.gibibytes));
  }
  std::mt19937 random(7);
  const auto up_to = [&](int most) { return static_cast<int>(random() % (most + 1)); };
  std::vector<Row> rows;
  for (int id = 0; id < 300; ++id) {
    const int chosen = 1 + up_to(14);
    std::map<std::string, int> tres;
    for (int index = 0; index < std::ssize(nodes); ++index) {
      if (chosen / (1 << index) % 2 == 0) continue;
      const Node& node = nodes.at(index);
      const int gpus = id % 5 == 0 ? 0 : 1 + up_to(node.gpus - 1);
      ++tres["node"];
      tres["gres/gpu"] += gpus;
      tres[fmt::format("gres/gpu:{}", node.type)] += gpus;
      tres["cpu"] += std::min(node.cpus, 1 + up_to(2 * node.cpus));
      tres["mem"] += 1024 * std::min(node.gibibytes, 1 + up_to(2 * node.gibibytes));
    }
    std::string got;
    for (const auto& [name, count] : tres) got += fmt::format("{}={},", name, count);
    rows.push_back({.id = std::to_string(id), .asked = id % 2 == 0 ? got : "node=1", .got = got});
  }
  const Replayed result = replayed(fmt::format("[{}]", fmt::join(groups, ",")), dump(rows));
  EXPECT_THAT(result.rejections, IsEmpty());
}

}  // namespace
}  // namespace gputwin::traces
