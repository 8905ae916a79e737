#include <future>
#include <latch>

#include "base/error.hpp"
#include "base/process/isolation.hpp"
#include "formats/result_format.hpp"
#include "formats/scenario_format.hpp"
#include "sim/engine/engine.hpp"
#include "sim/simulate.hpp"
#include "tests/support/support.hpp"

namespace gputwin::sim {
namespace {

/// A training step and a replay each fork once. The jobs overfill their links, and so keep a child for all of the run.
constexpr auto forking_examples = std::to_array({"mixed-equal.json", "real/replay.json", "noisy-neighbours.json"});

std::string result_of_example(std::size_t index) {
  const auto path = source_path("scenarios") / forking_examples.at(index % forking_examples.size());
  return write_result(simulate(open_scenario(path)).result).compact();
}

void start_huge_flow() {
  run_isolated([] {
    Engine({{Bandwidth(1)}, {{{0}}}}).start_flow(0, Bytes(1e19), Bandwidth::unlimited(), [] {});
    return "";
  });
}

// The threads go first, so that they also race for the catalogue, the registries and the tables of keys.
TEST(Threads, SimulateAtOnceWhatOneThreadDoes) {
  constexpr std::size_t threads = 2 * forking_examples.size();
  std::latch ready(threads);
  std::vector<std::future<std::string>> results;
  results.reserve(threads);
  for (std::size_t thread = 0; thread < threads; ++thread) {
    results.push_back(std::async(std::launch::async, [&ready, thread] {
      ready.arrive_and_wait();
      EXPECT_THROW(start_huge_flow(), InputError);
      return result_of_example(thread);
    }));
  }
  for (const auto& result : results) result.wait();
  for (std::size_t thread = 0; thread < threads; ++thread) EXPECT_EQ(results[thread].get(), result_of_example(thread));
}

}  // namespace
}  // namespace gputwin::sim
