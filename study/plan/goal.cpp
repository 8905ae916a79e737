#include "study/plan/goal.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "workloads/training/checkpoint.hpp"

namespace gputwin::study {
namespace {

/// The run takes the steps' time plus that of lost work, checkpoints and repairs. Only steps and lost work use energy.
WholeRun expected_run(const PlanMetrics& metrics, const Training& training, const Cluster& cluster) {
  if (metrics.run) return *metrics.run;
  if (!training.steps) return {.time = metrics.step_time, .energy = metrics.energy};
  const Seconds work = metrics.step_time * static_cast<double>(*training.steps);
  const Interruptions extra =
      expected_interruptions(work, FailingParts{metrics.gpus, metrics.nodes}, training.checkpoint, cluster.failures);
  // A run that failures keep from ending must still compare.
  const Seconds busy = work + std::min(work * 1e100, extra.lost_work);
  return {.time = busy + extra.checkpoints + std::min(work * 1e100, extra.repairs),
          .energy = metrics.energy * (busy / metrics.step_time)};
}

}  // namespace

PlanMetrics PlanMetrics::stretched(double factor) const {
  return {.step_time = step_time * factor,
          .energy = energy * factor,
          .price_per_hour = price_per_hour,
          .gpus = gpus,
          .nodes = nodes,
          .shortfall = shortfall};
}

bool Goal::is_met_by(const PlanMetrics& metrics) const {
  if (!metrics.run) return !deadline && !budget;
  return metrics.run->time <= deadline.value_or(Seconds::unlimited()) &&
         (!budget || metrics.run->cost.value_or(0) <= *budget);
}

Ranking::Ranking(const Goal& goal, const PlanningProblem& problem) : goal_(goal), problem_(problem) {
  if ((goal.deadline || goal.budget) && !problem.training().steps) {
    throw InputError(fmt::format(R"({}: training: --{} bounds the whole run; give its length in "steps" or "tokens")",
                                 problem.origin, goal.deadline ? "deadline" : "budget"));
  }
  if (goal.objective != Objective::cost && !goal.budget) return;
  for (const NodeGroup& group : problem.cluster().groups) {
    if (group.price_per_hour || group.count * group.gpus() == 0) continue;
    throw InputError(fmt::format(R"({}: cluster.nodes: {} needs prices; give the nodes "{}" a price_per_hour)",
                                 problem.origin, goal.budget ? "--budget" : "--objective cost", printable(group.name)));
  }
}

Score Ranking::score(const PlanMetrics& metrics) const {
  const WholeRun run = expected_run(metrics, problem_.training(), problem_.cluster());
  const double cost = metrics.cost_of(run.time);
  Score score{.shortfall = std::max(0.0, metrics.shortfall.value()), .value = run.time.value()};
  if (goal_.deadline) score.excess += std::max(0.0, run.time / *goal_.deadline - 1);
  if (goal_.budget) score.excess += std::max(0.0, cost / *goal_.budget - 1);
  // Among plans on nodes that cost nothing, the faster wins.
  constexpr double token_price = 1e-15;
  if (goal_.objective == Objective::cost) score.value = cost + token_price * run.time.value();
  if (goal_.objective == Objective::energy) score.value = run.energy.value();
  return score;
}

bool Ranking::may_beat(const PlanMetrics& metrics, double error, const PlanMetrics& best) const {
  PlanMetrics hoped = metrics.stretched(1 / (1 + error));
  if (!best.fits()) hoped.shortfall *= 1 / (1 + error);
  return score(hoped) < score(best);
}

}  // namespace gputwin::study
