#include "tests/support/replay.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "formats/scenario_format.hpp"
#include "sim/simulate.hpp"

namespace gputwin {

Replayed::Replayed(Scenario given) : scenario(std::move(given)) {
  Simulation simulation = simulate(scenario, {.timeline = true});
  static_cast<JobsResult&>(*this) = std::get<JobsResult>(std::move(simulation.result.figures));
  timeline = std::move(simulation.timeline).value_or(Timeline{});
}

std::size_t Replayed::position_of(std::string_view id) const {
  return static_cast<std::size_t>(std::ranges::find(jobs(), id, &Job::id) - jobs().begin());
}

std::vector<double> Replayed::starts() const {
  std::vector<double> times(outcomes.size());
  std::ranges::transform(outcomes, times.begin(), [](const JobOutcome& outcome) { return outcome.start.value(); });
  return times;
}

std::vector<double> Replayed::finishes() const {
  std::vector<double> times(outcomes.size());
  std::ranges::transform(outcomes, times.begin(), [](const JobOutcome& outcome) { return outcome.finish.value(); });
  return times;
}

Replayed replay(std::string_view nodes, std::string_view jobs, const std::vector<std::string>& overrides) {
  return Replayed(scenario_of(fmt::format(R"({{"cluster": {{"nodes": {}}}, "jobs": {}}})", nodes, jobs), overrides));
}

Replayed replay_example(std::string_view name, const std::vector<std::string>& overrides) {
  return Replayed(open_scenario(source_path(fmt::format("scenarios/{}.json", name)), overrides));
}

testing::Matcher<const std::vector<double>&> are_near(const std::vector<double>& values, double tolerance) {
  return testing::Pointwise(testing::DoubleNear(tolerance), values);
}

}  // namespace gputwin
