#include "tests/sim/replay/replay_support.hpp"
#include "tests/support/chakra_file.hpp"

namespace gputwin::sim {
namespace {

using chakra::Node;
using testing::HasSubstr;

std::string two_nodes() { return nodes_of(R"("A100")", 1, 2, "10Gb/s"); }

double step_of(const std::vector<std::vector<Node>>& ranks, const std::string& cluster = two_nodes()) {
  const Scratch scratch;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank)
    static_cast<void>(scratch.write(fmt::format("step.{}.et", rank), chakra::file_of(ranks[rank])));
  return in_microseconds(replayed(scratch.path(), cluster).step_time);
}

TEST(Chakra, FollowsDependenciesInAnyOrderAndOneStreamDoesOneThing) {
  const Node host{.id = 9, .microseconds = 25, .attributes = {{"is_cpu_op", 1}}};
  EXPECT_NEAR(step_of({{{.id = 0, .after = {9, 77}, .microseconds = 100}, host}}), 125, 1e-6);
  EXPECT_NEAR(step_of({{{.id = 0, .microseconds = 100}, {.id = 1, .microseconds = 50}, host}}), 150, 1e-6);
  EXPECT_NEAR(step_of({{{.id = 0, .microseconds = 100}, {.id = 1, .microseconds = 50, .attributes = {{"stream", 3}}}}}),
              100, 1e-6);
}

TEST(Chakra, ACollectiveBeginsWithItsLastRankAndAGatherGivesItsInput) {
  const Node gather{1, chakra::collective, {0}, 0, {{"comm_type", 2}, {"comm_size", 1'000'000}}};
  EXPECT_NEAR(step_of({{{.microseconds = 100}, gather}, {{.microseconds = 700}, gather}}),
              700 + collective_time("all_gather", 2e6, two_nodes()), 1e-3);
}

TEST(Chakra, ASendDoesNotWaitForItsReceive) {
  const Node out{0, chakra::send, {}, 0, {{"comm_dst", 1}, {"comm_size", 1'000'000}}};
  const Node in{1, chakra::receive, {0}, 0, {{"comm_src", 0}, {"comm_size", 1'000'000}}};
  EXPECT_NEAR(step_of({{out}, {{.microseconds = 1}, in}}), collective_time("send_recv", 1e6, two_nodes()), 1e-3);
  EXPECT_NEAR(step_of({{out}, {{.microseconds = 90'000}, in}}), 90'000, 1e-3);
}

TEST(Chakra, ReadsProcessGroups) {
  const Node groups{
      .type = chakra::metadata,
      .name = "## process_group:init ##",
      .inputs = R"(['[{"pg_name": "0", "ranks": [], "group_size": 4}, {"pg_name": "5", "ranks": [0, 1]}]'])"};
  const Node sum{1, chakra::collective, {}, 0, {{"comm_type", 0}, {"comm_size", 1'000'000}, {"pg_name", 5}}};
  EXPECT_NEAR(step_of({{groups, sum}}, nodes_of(R"("A100")", 2, 2)),
              collective_time("all_reduce", 1e6, nodes_of(R"("A100")", 2)), 1e-3);
}

TEST(Chakra, RefusesDeadlocks) {
  const auto receives_first = [](int peer) {
    return std::vector<Node>{{0, chakra::receive, {}, 0, {{"comm_src", peer}, {"comm_size", 8}}},
                             {1, chakra::send, {0}, 0, {{"comm_dst", peer}, {"comm_size", 8}}}};
  };
  EXPECT_THAT(refusal_of([&] { step_of({receives_first(1), receives_first(0)}); }),
              HasSubstr("waits for what never happens"));
}

}  // namespace
}  // namespace gputwin::sim
