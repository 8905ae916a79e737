#include "sim/engine/engine.hpp"

#include <cmath>
#include <random>

#include "base/process/isolation.hpp"
#include "tests/support/support.hpp"

namespace gputwin::sim {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

struct Flow {
  double gigabytes = 1;
  Seconds start;
  Bandwidth limit = Bandwidth::unlimited();
};

/// A flow for each route; when each arrives, in seconds.
std::vector<double> arrivals(const FlowNetwork& network, const std::vector<Flow>& flows) {
  const std::string answer = run_isolated([&] {
    Engine engine(network);
    std::vector<double> times(flows.size());
    for (int i = 0; i < std::ssize(flows); ++i) {
      engine.after(flows[i].start, [&, i] {
        engine.start_flow(i, Bytes(flows[i].gigabytes * 1e9), flows[i].limit,
                          [&, i] { times[i] = engine.now().value(); });
      });
    }
    engine.run();
    std::string bytes;
    pack(bytes, times);
    return bytes;
  });
  std::string_view bytes = answer;
  std::vector<double> times;
  unpack(bytes, times);
  return times;
}

auto at(const std::vector<double>& times) { return Pointwise(DoubleNear(1e-6), times); }

TEST(Engine, SharesLinksByMaxMinFairness) {
  // The narrow link holds two flows to 1 GB/s each, which leaves 8 of the wide one to the third.
  const FlowNetwork network{{gigabytes_per_second(10), gigabytes_per_second(2)}, {{{0}, {1}}, {{0}, {1}}, {{0}}}};
  EXPECT_THAT(arrivals(network, {{1}, {3}, {16}}), at({1, 2, 2}));
}

TEST(Engine, KeepsToAFlowsOwnLimit) {
  const FlowNetwork network{{gigabytes_per_second(10)}, {{{0}}, {{0}}}};
  EXPECT_THAT(arrivals(network, {{.gigabytes = 4, .limit = gigabytes_per_second(2)}, {8}}), at({2, 1}));
}

TEST(Engine, TakesFractionalWeights) {
  const FlowNetwork network{{gigabytes_per_second(1)}, {{{0, 0.75}}, {{0, 0.5}}}};
  EXPECT_THAT(arrivals(network, {{1}, {1}}), at({1.25, 1.25}));
}

// With link latencies, SimGrid's lazy update lets these 150 GB into X in 2 s.
TEST(Engine, NeverExceedsACapacityWhenFlowsJoinTogether) {
  enum Link : std::uint8_t { from_a, from_c, from_d, to_b, to_x };
  const FlowNetwork network{std::vector(5, gigabytes_per_second(50)),
                            {{{from_c}, {to_x}}, {{from_d}, {to_x}}, {{from_a}, {to_b}}, {{from_a}, {to_x}}}};
  const Seconds later = microseconds(10);
  EXPECT_NEAR(std::ranges::max(arrivals(network, {{50}, {50}, {50, later}, {50, later}})), 3, 1e-6);
}

TEST(Engine, DeliversAnEmptyFlow) {
  EXPECT_THAT(arrivals({{gigabytes_per_second(1)}, {{{0}}}}, {{0, Seconds(1)}}), at({1}));
}

TEST(Engine, RoundsWeightsOnlyUpwardsAndByLittle) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    FlowNetwork network{{Bandwidth(1)}};
    for (int route = 0; route < 4; ++route)
      network.routes.push_back({{0, std::uniform_real_distribution(0.5, 2.0)(random)}});
    const FlowNetwork whole = with_whole_weights(network);
    for (int route = 0; route < 4; ++route) {
      const double weight = whole.routes[route][0].weight;
      EXPECT_EQ(weight, std::round(weight));
      EXPECT_NEAR(weight / whole.capacities[0].value() / network.routes[route][0].weight, 1.0005, 0.00051);
    }
  }
}

}  // namespace
}  // namespace gputwin::sim
