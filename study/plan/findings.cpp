#include "study/plan/findings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/io/quantity_text.hpp"

namespace gputwin {
namespace {

/// A gain below this is within the simulator's error.
constexpr double slight_gain = 0.05;

std::set<int> types_in(const std::vector<GpuId>& gpus, const Cluster& cluster) {
  std::set<int> types;
  for (const GpuId gpu : gpus) types.insert(cluster.gpus[gpu].type);
  return types;
}

std::string names_of_types(const std::set<int>& types, const Cluster& cluster) {
  std::vector<std::string> names;
  names.reserve(types.size());
  for (const int type : types) names.push_back(printable(cluster.gpu_types[type].name));
  if (names.size() == 1) return names.front();
  return fmt::format("{} and {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

double ratio_to_best(const Trial& other, const PlanReport& report) {
  const double best = objective_value(report.best().figures, report.goal.objective);
  return best > 0 ? objective_value(other.figures, report.goal.objective) / best : 1;
}

std::string on_types_left_out(const std::set<int>& types, const PlanReport& report, const Cluster& cluster) {
  const std::string verdict = fmt::format("Adding the {} does not pay", names_of_types(types, cluster));
  const Trial* rival = report.baseline ? &*report.baseline : nullptr;
  for (const Gain& gain : report.gains) {
    if (gain.freedom != Freedom::leaving_out) rival = &gain.trial;
  }
  if (rival == nullptr || !std::ranges::includes(types_in(rival->plan.gpus(), cluster), types)) return verdict + ".";
  if (!rival->figures.fits()) return verdict + ": no plan on all the types fits.";
  if (ratio_to_best(*rival, report) < 1) return verdict + " within the limits.";
  return fmt::format("{}: the best plan on all the types takes {:.1f}% more {}.", verdict,
                     100 * (ratio_to_best(*rival, report) - 1),
                     report.goal.objective == Objective::cost ? "money" : name_of(report.goal.objective));
}

std::string on_slower_types(const std::set<int>& types, const Trial& alone, const PlanReport& report,
                            const Cluster& cluster) {
  const std::string fastest = names_of_types({report.fastest_type}, cluster);
  const std::string slower = names_of_types(types, cluster);
  if (!alone.figures.fits()) return fmt::format("The {} is needed: no plan fits on the {} alone.", slower, fastest);
  const double saving = 1 - 1 / ratio_to_best(alone, report);
  if (saving < 0) return fmt::format("The {} is needed: the {} alone does not keep the limits.", slower, fastest);
  return fmt::format("Using the {} {}: it saves {:.1f}% of the {} of the {} alone.", slower,
                     saving < slight_gain ? "barely pays" : "pays", 100 * saving, name_of(report.goal.objective),
                     fastest);
}

std::string on_idle_gpus(const std::vector<GpuId>& idle, const Cluster& cluster) {
  return fmt::format("It leaves {} of the {} idle: {}.", grouped_text(static_cast<double>(idle.size())),
                     names_of_types(types_in(idle, cluster), cluster), gpu_list(idle, cluster));
}

std::string on_nothing_fitting(const Figures& nearest, const PlanningProblem& problem) {
  const Training& training = problem.training();
  std::vector<std::string> mends{"add GPUs"};
  if (!problem.given.names.empty()) {
    mends.push_back(fmt::format("free the keys given ({})", fmt::join(problem.given.names, ", ")));
  }
  if (training.optimizer == Optimizer::adamw) mends.emplace_back("use adamw-8bit");
  if (training.model.transformer() != nullptr) {
    mends.emplace_back(training.lora_rank == 0 ? "train with lora" : "shorten the sequences");
  }
  return fmt::format("NO PLAN FITS: the nearest needs {} more than its tightest GPU has; {}",
                     to_text(nearest.shortfall), fmt::join(mends, ", or "));
}

std::string on_limits(const Figures& nearest, const Goal& goal) {
  if (!nearest.run) return "NO PLAN KEEPS THE LIMITS: failures keep the run from ending; save checkpoints more often";
  std::vector<std::string> misses;
  if (goal.deadline && nearest.run->time > *goal.deadline) {
    misses.push_back(fmt::format("takes {}, {} past the deadline", to_text(nearest.run->time),
                                 to_text(nearest.run->time - *goal.deadline)));
  }
  if (const double cost = nearest.run->cost.value_or(0); goal.budget && cost > *goal.budget) {
    misses.push_back(fmt::format("costs {:.2f}, {:.2f} over the budget", cost, cost - *goal.budget));
  }
  return fmt::format("NO PLAN KEEPS THE LIMITS: the nearest {}", fmt::join(misses, " and "));
}

}  // namespace

std::string gpu_list(const std::vector<GpuId>& gpus, const Cluster& cluster) {
  constexpr std::size_t most_shown = 8;
  std::vector<std::string> ranges = cluster.gpu_ranges(gpus);
  if (ranges.size() > most_shown) {
    ranges.resize(most_shown);
    ranges.emplace_back("... (--json has all)");
  }
  return fmt::format("{}", fmt::join(ranges, ", "));
}

double objective_value(const Figures& figures, Objective objective) {
  const WholeRun run = figures.run.value_or(WholeRun{.time = figures.step_time, .energy = figures.energy});
  if (objective == Objective::cost) return figures.price_per_hour.value_or(0) * (run.time / hours(1));
  return objective == Objective::time ? run.time.value() : run.energy.value();
}

std::vector<std::string> findings_of(const PlanReport& report, const PlanningProblem& problem) {
  const Cluster& cluster = problem.cluster();
  if (!report.best().figures.fits() || !problem.given.pipelines.empty()) return {};
  std::vector<GpuId> used = report.best().plan.gpus();
  std::ranges::sort(used);
  std::set<int> used_types = types_in(used, cluster);
  std::set<int> unable;
  std::set<int> left_out;
  std::vector<GpuId> idle;
  for (GpuId gpu = 0; gpu < cluster.gpu_count(); ++gpu) {
    const int type = cluster.gpus[gpu].type;
    if (!used_types.contains(type)) {
      (trains_in(cluster.type_of(gpu), problem.training().precision) ? left_out : unable).insert(type);
    } else if (!std::ranges::binary_search(used, gpu)) {
      idle.push_back(gpu);
    }
  }
  std::vector<std::string> findings;
  used_types.erase(report.fastest_type);
  if (report.fastest_alone && !used_types.empty() && report.within_limits) {
    findings.push_back(on_slower_types(used_types, *report.fastest_alone, report, cluster));
  }
  if (!left_out.empty() && !report.cut_short && report.within_limits)
    findings.push_back(on_types_left_out(left_out, report, cluster));
  if (!unable.empty()) {
    findings.push_back(fmt::format("The {} cannot take part: it has no {}.", names_of_types(unable, cluster),
                                   name_of(problem.training().precision)));
  }
  if (!idle.empty()) findings.push_back(on_idle_gpus(idle, cluster));
  return findings;
}

std::vector<std::string> warnings_of(const PlanReport& report, const PlanningProblem& problem) {
  const Figures& best = report.best().figures;
  std::vector<std::string> warnings = problem.with(report.best().plan).warnings;
  if (!best.fits()) warnings.push_back(on_nothing_fitting(best, problem));
  if (best.fits() && !report.within_limits) warnings.push_back(on_limits(best, report.goal));
  if (report.cut_short) warnings.emplace_back("the time limit ended the search; this is the best so far");
  for (const std::string& failure : report.failures) warnings.push_back("some plans were passed over: " + failure);
  return warnings;
}

}  // namespace gputwin
