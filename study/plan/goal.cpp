#include "study/plan/goal.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "workloads/training/interruptions.hpp"

namespace gputwin::study {
namespace {

WholeRun expected_run(const Figures& figures, const Training& training, const Cluster& cluster) {
  if (figures.run) return *figures.run;
  if (!training.steps) return {.time = figures.step_time, .energy = figures.energy};
  const Seconds work = figures.step_time * static_cast<double>(*training.steps);
  const Interruptions extra =
      expected_interruptions(work, FailingParts{figures.gpus, figures.nodes}, training.checkpoint, cluster.failures);
  // A run that failures keep from ending must still compare.
  const Seconds busy = work + std::min(work * 1e100, extra.lost_work);
  return {.time = busy + extra.checkpoints + std::min(work * 1e100, extra.repairs),
          .energy = figures.energy * (busy / figures.step_time)};
}

}  // namespace

Figures Figures::stretched(double factor) const {
  return {step_time * factor, energy * factor, price_per_hour, gpus, nodes, shortfall};
}

bool Goal::is_met_by(const Figures& figures) const {
  if (!figures.run) return !deadline && !budget;
  return figures.run->time <= deadline.value_or(Seconds::unlimited()) &&
         (!budget || figures.run->cost.value_or(0) <= *budget);
}

Judge::Judge(const Goal& goal, const PlanningProblem& problem) : goal_(goal), problem_(problem) {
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

Score Judge::score(const Figures& figures) const {
  const WholeRun run = expected_run(figures, problem_.training(), problem_.cluster());
  const double cost = figures.price_per_hour.value_or(0) * (run.time / hours(1));
  Score score{.shortfall = std::max(0.0, figures.shortfall.value()), .value = run.time.value()};
  if (goal_.deadline) score.excess += std::max(0.0, run.time / *goal_.deadline - 1);
  if (goal_.budget) score.excess += std::max(0.0, cost / *goal_.budget - 1);
  // Among plans on nodes that cost nothing, the faster wins.
  constexpr double token_price = 1e-15;
  if (goal_.objective == Objective::cost) score.value = cost + token_price * run.time.value();
  if (goal_.objective == Objective::energy) score.value = run.energy.value();
  return score;
}

bool Judge::may_beat(const Figures& figures, double doubt, const Figures& best) const {
  Figures hoped = figures.stretched(1 / (1 + doubt));
  if (!best.fits()) hoped.shortfall *= 1 / (1 + doubt);
  return score(hoped) < score(best);
}

}  // namespace gputwin::study
