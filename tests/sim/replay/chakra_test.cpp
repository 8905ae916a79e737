#include <protozero/pbf_writer.hpp>

#include <map>

#include "tests/sim/replay/replay_support.hpp"

namespace gputwin::sim {
namespace {

using testing::HasSubstr;

constexpr int metadata = 1;
constexpr int compute = 4;
constexpr int send = 5;
constexpr int receive = 6;
constexpr int collective = 7;

struct Node {
  std::uint64_t id = 0;
  int type = compute;
  std::vector<std::uint64_t> after;
  std::uint64_t microseconds = 0;
  std::map<std::string, std::int64_t> attributes;
  std::string name = "node";
  std::string inputs;
};

std::string chakra_file(const std::vector<Node>& nodes) {
  std::string file(1, '\0');
  for (const Node& node : nodes) {
    std::string message;
    protozero::pbf_writer writer(message);
    if (node.id != 0) writer.add_uint64(1, node.id);
    writer.add_string(2, node.name);
    writer.add_enum(3, node.type);
    writer.add_packed_uint64(5, node.after.begin(), node.after.end());
    writer.add_uint64(7, node.microseconds);
    protozero::pbf_writer(writer, 8).add_string(1, node.inputs);
    writer.add_fixed32(99, 1);
    for (const auto& [name, value] : node.attributes) {
      protozero::pbf_writer attribute(writer, 10);
      attribute.add_string(1, name);
      attribute.add_int64(9, value);
    }
    protozero::add_varint_to_buffer(&file, message.size());
    file += message;
  }
  return file;
}

std::string two_nodes() { return nodes_of(R"("A100")", 1, 2, "10Gb/s"); }

double step_of(const std::vector<std::vector<Node>>& ranks, const std::string& cluster = two_nodes()) {
  const Scratch scratch;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank)
    static_cast<void>(scratch.write(fmt::format("step.{}.et", rank), chakra_file(ranks[rank])));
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
  const Node gather{1, collective, {0}, 0, {{"comm_type", 2}, {"comm_size", 1'000'000}}};
  EXPECT_NEAR(step_of({{{.microseconds = 100}, gather}, {{.microseconds = 700}, gather}}),
              700 + collective_time("all_gather", 2e6, two_nodes()), 1e-3);
}

TEST(Chakra, ASendDoesNotWaitForItsReceive) {
  const Node out{0, send, {}, 0, {{"comm_dst", 1}, {"comm_size", 1'000'000}}};
  const Node in{1, receive, {0}, 0, {{"comm_src", 0}, {"comm_size", 1'000'000}}};
  EXPECT_NEAR(step_of({{out}, {{.microseconds = 1}, in}}), collective_time("send_recv", 1e6, two_nodes()), 1e-3);
  EXPECT_NEAR(step_of({{out}, {{.microseconds = 90'000}, in}}), 90'000, 1e-3);
}

TEST(Chakra, ReadsProcessGroups) {
  const Node groups{
      .type = metadata,
      .name = "## process_group:init ##",
      .inputs = R"(['[{"pg_name": "0", "ranks": [], "group_size": 4}, {"pg_name": "5", "ranks": [0, 1]}]'])"};
  const Node sum{1, collective, {}, 0, {{"comm_type", 0}, {"comm_size", 1'000'000}, {"pg_name", 5}}};
  EXPECT_NEAR(step_of({{groups, sum}}, nodes_of(R"("A100")", 2, 2)),
              collective_time("all_reduce", 1e6, nodes_of(R"("A100")", 2)), 1e-3);
}

TEST(Chakra, RefusesWorkThatHasNoTimes) {
  EXPECT_THAT(refusal_of([] { step_of({{{.id = 1}, {.id = 2, .after = {1}}}}); }), HasSubstr("no node has a duration"));
  const Node product{.id = 1, .attributes = {{"num_ops", 1'000'000'000}}};
  const Node sum{2, collective, {1}, 0, {{"comm_type", 0}, {"comm_size", 1'000'000}}};
  EXPECT_THAT(refusal_of([&] { step_of({{product, sum}}); }), HasSubstr("no node has a duration"));
  EXPECT_THAT(refusal_of([&] { step_of({{{.id = 1}, sum}}); }), HasSubstr("no node has a duration"));
}

TEST(Chakra, RefusesCirclesDeadlocksAndEveryCutShortRecord) {
  EXPECT_THAT(refusal_of([] { step_of({{{.id = 1, .after = {2}}, {.id = 2, .after = {1}}}}); }), HasSubstr("circle"));
  EXPECT_THAT(refusal_of([] { step_of({{{.id = 1}, {.id = 1}}}); }), HasSubstr("two nodes have the id 1"));
  const auto receives_first = [](int peer) {
    return std::vector<Node>{{0, receive, {}, 0, {{"comm_src", peer}, {"comm_size", 8}}},
                             {1, send, {0}, 0, {{"comm_dst", peer}, {"comm_size", 8}}}};
  };
  EXPECT_THAT(refusal_of([&] { step_of({receives_first(1), receives_first(0)}); }),
              HasSubstr("waits for what never happens"));
  const Scratch scratch;
  const std::string whole = chakra_file({{1, collective, {0}, 5, {{"comm_size", 8}}}});
  for (std::size_t length = 0; length < whole.size(); ++length) {
    EXPECT_THAT(refusal_of([&] { traces::read_execution_traces(scratch.write("cut.et", whole.substr(0, length))); }),
                HasSubstr("cut.et"));
  }
}

}  // namespace
}  // namespace gputwin::sim
