#include <fmt/format.h>

#include <algorithm>

#include "study/launch/rules.hpp"
#include "study/plan/balance.hpp"
#include "tests/study/plan/planning.hpp"
#include "tests/support/support.hpp"

namespace gputwin::study {
namespace {

constexpr std::string_view twelve_blocks = R"({
  "cluster": {"nodes": [{"gpu": "H100", "gpus": 3}]},
  "training": {"model": {"layers": 12, "hidden": 2048, "heads": 16, "vocab": 1024, "experts": 4, "experts_per_token": 1},
               "sequence_length": 4096, "global_batch": 24, "micro_batch": 1,
               "plan": {"pp": 3, "tp": 1, "cp": 1, "zero": 0, "recompute": "none", "schedule": "1f1b"}}})";

/// In `pattern`, n is a narrow block, W a wide one and e one with experts.
void give_blocks(std::string_view pattern, Scenario& scenario) {
  const GroupedAttention attention{.heads = 16, .kv_heads = 16, .head_dim = 128};
  BlockList& blocks = std::get<Transformer>(std::get<Training>(scenario.workload).model.shape).blocks;
  blocks = {};
  for (const char letter : pattern) {
    const Mlp dense = DenseMlp{.width = letter == 'W' ? 40960 : 2048, .activation = Activation::swiglu};
    blocks.append({attention, letter == 'e' ? Mlp(Experts{.count = 4, .width = 8192}) : dense}, 1);
  }
}

std::vector<std::vector<int>> every_cut_in_three() {
  std::vector<std::vector<int>> cuts;
  for (int first = 0; first < 12; ++first) {
    for (int second = 1; first + second <= 12; ++second) cuts.push_back({first, second, 12 - first - second});
  }
  return cuts;
}

TEST(Cuts, OfUnlikeBlocksAreTheBestOfAll) {
  for (const std::string_view pattern : {"WWnnnnnnnnnn", "nnnnnnnnnWWW", "WWWeeeeeeeee", "WnWeWnnenenn"}) {
    PlanningProblem problem{.scenario = scenario_of(twelve_blocks)};
    give_blocks(pattern, problem.scenario);
    const Plan& given = problem.training().plan;
    Estimator estimator(problem);
    PlanLayout layout = estimator.layout_costs().layout_of(given.pipelines, given.cp, 0.01);
    const PlanContext context = estimator.context_of(layout, given.options());
    const std::vector<PipelineWork> works = draft_of(layout, given.options()).works;
    const auto period = [&](const std::vector<int>& cut) {
      PipelineWork work = works.front();
      work.layers = cut;
      return estimator.pipeline_load(context, work).period.value();
    };
    const double best = period(std::ranges::min(every_cut_in_three(), {}, period));
    EXPECT_LT(period(balanced_cuts(estimator, context, works, problem.training().model)), 1.01 * best) << pattern;
    EXPECT_GT(period({4, 4, 4}), 1.02 * best) << pattern;
  }
}

TEST(Cuts, OfUnlikeBlocksBalanceTheSimulatedTime) {
  PlanningProblem problem = problem_of(twelve_blocks);
  give_blocks("WWnnnnnneeee", problem.scenario);
  const PlanReport report = find_plans(problem, {.any_software = true, .effort = 0.05});
  Plan plan = report.best().plan;
  ASSERT_EQ(plan.pipelines.front().depth(), 3);
  EXPECT_LT(plan.pipelines.front().stages.front().layers, 3);
  for (const std::vector<int>& cut : every_cut_in_three()) {
    for (int stage = 0; stage < 3; ++stage) plan.pipelines.front().stages[stage].layers = cut[stage];
    EXPECT_LE(report.best().metrics.step_time, 1.01 * train(problem.with(plan)).step_time) << cut[0] << " " << cut[1];
  }
}

TEST(Estimate, OfUnlikeBlocksHasTheSimulatedMemory) {
  for (const int zero : {0, 3}) {
    PlanningProblem problem{.scenario = scenario_of(twelve_blocks, {fmt::format("training.plan.zero={}", zero)})};
    give_blocks("nWnnWeeeWnnn", problem.scenario);
    const Plan& given = problem.training().plan;
    Estimator estimator(problem);
    PlanLayout layout = estimator.layout_costs().layout_of(given.pipelines, given.cp, 0.01);
    const PlanDraft draft = draft_of(layout, given.options());
    const PlanMetrics metrics = estimator.estimate(estimator.context_of(layout, draft.options), draft.works);
    const TrainingResult result = train(problem.scenario);
    const GpuTypeResult& type = result.gpu_types.front();
    EXPECT_NEAR(metrics.shortfall.value(), (type.memory.total() - type.usable_memory).value(), 1e6) << zero;
    EXPECT_NEAR(metrics.step_time / result.step_time, 1, 0.05) << zero;
  }
}

TEST(Estimate, OfALayerListLeavesOutTheBuffersOfEarlierStages) {
  // The first layer has the largest tensors and the most weights.
  constexpr std::string_view wide_first = R"({
    "cluster": {"nodes": [{"gpu": "H100", "gpus": 2}]},
    "training": {"model": {"input": [1024, 1024, 64], "layers": [
                   {"type": "custom", "flops": 1e9, "parameters": 1e8, "output": 1024},
                   {"type": "linear", "features": 1024, "repeat": 3}]},
                 "global_batch": 8, "micro_batch": 1, "plan": {"pp": 2, "tp": 1}}})";
  const PlanningProblem problem{.scenario = scenario_of(wide_first)};
  const Plan& given = problem.training().plan;
  Estimator estimator(problem);
  const int kind = estimator.layout_costs().kind_of({0}, 1);
  const PlanOptions options{.zero = 3};
  UnitCosts& costs = estimator.costs();
  // A linear layer reads and writes 1024 numbers of two bytes.
  EXPECT_EQ(costs.work(kind, 1, given.options(), {2, 4}).buffers, Bytes(2 * 2 * 1024));
  EXPECT_EQ(costs.work(kind, 1, given.options(), {0, 4}).buffers, Bytes(2 * (1024 * 1024 * 64 + 1024)));
  EXPECT_LT(50 * costs.states(kind, 2, true, options, {2, 4}).buffers,
            costs.states(kind, 2, true, options, {0, 4}).buffers);
}

TEST(Launch, DoesNotDescribeUnlikeBlocksAsAlike) {
  for (const std::string_view framework : {"megatron-core", "megatron", "nanotron"}) {
    Scenario scenario = scenario_of(twelve_blocks, {fmt::format("training.framework={}", framework)});
    give_blocks("WWnnnnnnnnnn", scenario);
    EXPECT_NE(launch_obstacle(std::get<Training>(scenario.workload)), "") << framework;
  }
}

}  // namespace
}  // namespace gputwin::study
