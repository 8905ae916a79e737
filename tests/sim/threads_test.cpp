#include <unistd.h>

#include <cstdlib>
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

/// The threads go first, so that they also race for the catalogue, the registries and the tables of keys.
[[noreturn]] void exit_with_count_of_differences() {
  constexpr int hang_limit_s = 600;
  alarm(hang_limit_s);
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
  int differences = testing::Test::HasFailure() ? 1 : 0;
  for (std::size_t thread = 0; thread < threads; ++thread)
    differences += results[thread].get() == result_of_example(thread) ? 0 : 1;
  std::_Exit(differences);
}

class Threads : public testing::TestWithParam<int> {};

TEST_P(Threads, SimulateAtOnceWhatOneThreadDoes) {
  // This style starts the program anew, so that no static is ready yet.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_with_count_of_differences(), testing::ExitedWithCode(0), "");
}

INSTANTIATE_TEST_SUITE_P(InFreshProcesses, Threads, testing::Range(0, 5));

}  // namespace
}  // namespace gputwin::sim
