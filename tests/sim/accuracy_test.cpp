#include <fmt/format.h>

#include <map>
#include <sstream>

#include "base/io/files.hpp"
#include "formats/result_format.hpp"
#include "formats/scenario_format.hpp"
#include "sim/simulate.hpp"
#include "tests/support/support.hpp"

namespace gputwin::sim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::string_view gpt3 = R"({
  "cluster": {"nodes": [{"count": 8, "preset": "dgx-a100-80gb"}]},
  "training": {"model": "gpt3-175b", "global_batch": 64, "precision": "fp16", "attention": "standard",
               "framework": "megatron", "plan": {"tp": 8, "pp": 8, "virtual_stages": 3, "recompute": "full"}}})";

// Korthikanti et al. 2022, table 5.
TEST(Accuracy, MatchesThePublishedStepsOfGpt3) {
  EXPECT_NEAR(train(scenario_of(gpt3)).step_time.value() / 18.13, 1, 0.05);
  const Scenario selective =
      scenario_of(gpt3, {"training.plan.recompute=selective", "training.plan.sequence_parallel=true"});
  EXPECT_NEAR(train(selective).step_time.value() / 13.75, 1, 0.05);
}

TEST(Confidence, IsLowerOutsideWhatWasMeasured) {
  const Confidence inside = simulate(scenario_of(gpt3)).result.confidence;
  const Confidence outside = simulate(scenario_of(gpt3, {"cluster.nodes.0.gpu=MI300X"})).result.confidence;
  EXPECT_THAT(inside.unvalidated, IsEmpty());
  EXPECT_THAT(outside.unvalidated, ElementsAre("the MI300X"));
  EXPECT_LT(inside.low, 1);
  EXPECT_GT(outside.high, inside.high);
  const Scenario large = scenario_of(
      gpt3, {"training=null", R"(collective={"op": "all_reduce", "bytes": 1})", "cluster.nodes.0.count=65"});
  EXPECT_THAT(simulate(large).result.confidence.unvalidated, testing::Contains(HasSubstr("nodes")));
}

/// Relative to the measurement; 1 for a wrong verdict.
double error_in(const std::string& key, const Field& measured, const Field& result) {
  constexpr double largest = 1e15;
  if (key == "fits") return measured.boolean() == result[key].boolean() ? 0 : 1;
  if (key != "points") return std::abs(result[key].number(0, largest) / measured.number(0, largest) - 1);
  const auto times = measured.items();
  const auto points = result[key].items();
  double sum = 0;
  for (std::size_t i = 0; i < times.size(); ++i) sum += error_in("time_s", times[i], points.at(i));
  return sum / static_cast<double>(times.size());
}

class Measurements : public testing::TestWithParam<const char*> {};

TEST_P(Measurements, ArePredictedWithinTheTargets) {
  const auto folder = source_path("measurements/cases");
  std::map<std::pair<std::string, std::string>, std::pair<double, int>> errors;
  std::istringstream lines(read_text_file(folder / fmt::format("{}.jsonl", GetParam())));
  for (std::string line; std::getline(lines, line);) {
    const Field measurement(Json::parse(line, GetParam()), GetParam(), folder);
    const Field result(write_result(simulate(read_scenario(measurement["scenario"])).result), "result");
    for (const auto& [key, measured] : measurement["expect"].members()) {
      auto& [sum, count] = errors[{measurement["set"].text(), key}];
      sum += error_in(key, measured, result);
      ++count;
    }
  }
  const Field targets = Field::of_file(folder / "targets.json");
  EXPECT_FALSE(errors.empty());
  for (const auto& [figure, total] : errors) {
    EXPECT_LE(100 * total.first / total.second, targets[figure.first][figure.second].number(0, 100))
        << figure.first << ' ' << figure.second;
  }
}

INSTANTIATE_TEST_SUITE_P(Public, Measurements, testing::Values("training", "memory", "collectives", "scheduling"),
                         [](const auto& named) { return std::string(named.param); });

}  // namespace
}  // namespace gputwin::sim
