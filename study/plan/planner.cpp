#include "study/plan/planner.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "hardware/catalogue/calibration.hpp"
#include "study/plan/search.hpp"

namespace gputwin::study {
namespace {

/// Of a full search: for the equal split and the fastest type, and for each of the other comparisons.
constexpr double reference_effort = 0.3;
constexpr double comparison_effort = 0.15;

class Planner {
 public:
  Planner(const PlanningProblem& problem, const PlanRequest& request)
      : problem_(problem),
        request_(request),
        ranking_(request.goal, problem),
        search_(problem, ranking_, request.workers),
        space_(problem) {
    if (request.time_limit) {
      const std::chrono::duration<double> limit(std::min(*request.time_limit, hours(1e4)).value());
      deadline_ = std::chrono::steady_clock::now() + std::chrono::duration_cast<std::chrono::nanoseconds>(limit);
    }
    for (const Optimisation optimisation : request.without) space_.set(optimisation, false);
    if (!needs_framework(problem, request)) return;
    if (!request.launcher) unrestricted_ = space_;
    space_.narrow_to_framework();
  }

  PlanReport plan() {
    const Space equal = search_equal_split();
    space_.needed_gpus = equal.needed_gpus;
    space_.needed_types = equal.needed_types;
    tell(0.15);
    const Deadline main_deadline = part_way_to(deadline_, unrestricted_ ? 0.5 : 0.8);
    if (search_.run(space_, request_.effort, main_deadline) == nullptr) refuse();
    cut_short_ |= has_passed(main_deadline);

    const Trial* leader = search_.trials().best(space_);
    const std::optional<Space> alone = fastest_type_alone();
    const std::optional<Space> launchable = own_framework();
    const auto ladder = ladder_from(equal);
    if (alone) compare(*alone, reference_effort, 0.5);
    if (launchable) compare(*launchable, reference_effort, 0.55);
    search_all_types(equal);
    for (const auto& [optimisation, rung] : ladder) compare(rung, comparison_effort, 0.6);
    search_unrestricted();
    if (search_.trials().best(space_) != leader) search_.refine(space_, reference_effort * request_.effort, deadline_);

    PlanReport report = report_on_best();
    report.baseline = best_in(equal);
    if (alone) report.fastest_alone = best_in(*alone);
    if (launchable && !launchable->admits(report.best().plan)) report.launchable = best_in(*launchable);
    if (unrestricted_ && !report.cut_short) report.unrestricted = best_in(*unrestricted_);
    for (const auto& [optimisation, rung] : ladder) {
      if (const auto trial = best_in(rung); trial && !report.cut_short) report.gains.push_back({optimisation, *trial});
    }
    return report;
  }

 private:
  void tell(double done) const {
    if (request_.progress) request_.progress(done);
  }

  [[noreturn]] void refuse() const {
    if (const auto& failures = search_.trials().failures(); !failures.empty()) {
      throw InputError(fmt::format("{}: no plan could be simulated: {}", problem_.origin, *failures.begin()));
    }
    const std::string software = fmt::format(" that {} runs", problem_.training().framework.name);
    throw InputError(fmt::format(
        "{}: training.plan: no plan{} divides this cluster, model and batch of {} with the keys given ({}){}; remove "
        "or change some of them{}",
        problem_.origin, space_.framework_only ? software : "", problem_.training().global_batch,
        fmt::join(problem_.given.names, ", "), request_.without.empty() ? "" : " and within --without",
        space_.framework_only ? ", or plan with --for any" : ""));
  }

  /// Over most of the GPUs and every type of them, or where no such split fits, over any. The space that it returns
  /// needs the GPUs that the best one uses.
  Space search_equal_split() {
    Space equal = space_;
    equal.keeps_pipelines = false;
    equal.optimisations.fill(false);
    int usable = 0;
    for (const GpuPool& pool : search_.inventory().pools) {
      equal.needed_types[pool.type] = true;
      usable += pool.size();
    }
    equal.needed_gpus = (3 * usable + 3) / 4;
    const Deadline deadline = part_way_to(deadline_, 0.25);
    const Trial* best = search_.run(equal, reference_effort * request_.effort, deadline);
    if (best == nullptr || !best->metrics.fits()) {
      Space any = equal;
      any.set(Optimisation::leaving_out, true);
      const Trial* fewer = search_.run(any, reference_effort * request_.effort, deadline);
      if (best == nullptr || (fewer != nullptr && fewer->metrics.fits())) best = fewer;
    }
    cut_short_ = has_passed(deadline);
    if (best == nullptr) return equal;
    equal.needed_gpus = best->metrics.gpus;
    equal.needed_types.assign(equal.needed_types.size(), false);
    for (const GpuId gpu : best->plan.gpus()) equal.needed_types[problem_.cluster().gpus[gpu].type] = true;
    return equal;
  }

  [[nodiscard]] std::optional<Space> fastest_type_alone() const {
    const std::vector<GpuPool>& pools = search_.inventory().pools;
    const int fastest = pools.front().type;
    if (std::ranges::all_of(pools, [&](const GpuPool& pool) { return pool.type == fastest; })) return std::nullopt;
    Space alone = space_;
    alone.keeps_pipelines = false;
    alone.set(Optimisation::leaving_out, true);
    alone.usable_types.assign(alone.usable_types.size(), false);
    alone.usable_types[fastest] = true;
    return alone;
  }

  [[nodiscard]] std::optional<Space> own_framework() const {
    if (space_.framework_only || on_cpu_cores(problem_.cluster())) return std::nullopt;
    if (!obstacle_to_given_keys(problem_).empty()) return std::nullopt;
    Space launchable = space_;
    launchable.narrow_to_framework();
    return launchable;
  }

  /// Plans on the fast GPUs alone crowd the others out of a search. So before the report advises against a type of GPU,
  /// the plans that use it get a full search of their own.
  void search_all_types(const Space& equal) {
    std::vector<bool> used(equal.needed_types.size());
    for (const GpuId gpu : search_.trials().best(space_)->plan.gpus()) used[problem_.cluster().gpus[gpu].type] = true;
    if (space_.keeps_pipelines || used == equal.needed_types) return;
    Space all_types = space_;
    all_types.set(Optimisation::leaving_out, false);
    compare(all_types, 1, 0.58);
  }

  /// It gets a full search, so that the report tells what `--for any` finds.
  void search_unrestricted() {
    if (!unrestricted_ || has_passed(deadline_)) return;
    tell(0.7);
    unrestricted_->needed_gpus = space_.needed_gpus;
    unrestricted_->needed_types = space_.needed_types;
    search_.run(*unrestricted_, request_.effort, deadline_);
  }

  [[nodiscard]] std::vector<std::pair<Optimisation, Space>> ladder_from(Space rung) const {
    std::vector<std::pair<Optimisation, Space>> ladder;
    for (std::size_t index = 0; !space_.keeps_pipelines && index < optimisation_names.size(); ++index) {
      const auto optimisation = static_cast<Optimisation>(index);
      if (!space_.allows(optimisation)) continue;
      rung.set(optimisation, true);
      ladder.emplace_back(optimisation, rung);
    }
    return ladder;
  }

  /// A space that holds the best plan of all needs no search of its own.
  void compare(const Space& other, double effort, double done) {
    tell(done);
    if (has_passed(deadline_) || other.admits(search_.trials().best(space_)->plan)) return;
    search_.run(other, effort * request_.effort, deadline_);
  }

  [[nodiscard]] std::optional<Trial> best_in(const Space& space) const {
    const Trial* best = search_.trials().best(space);
    return best != nullptr ? std::optional(*best) : std::nullopt;
  }

  [[nodiscard]] PlanReport report_on_best() const {
    const Trials& trials = search_.trials();
    PlanReport report{.goal = request_.goal,
                      .fastest_type = search_.inventory().pools.front().type,
                      .ideal_step_time = search_.inventory().ideal_step_time,
                      .layouts_estimated = search_.layouts_estimated(),
                      .plans_simulated = trials.count(),
                      .cut_short = cut_short_ || has_passed(deadline_),
                      .failures = {trials.failures().begin(), trials.failures().end()}};
    std::set<std::uint64_t> shapes;
    for (const Trial* trial : trials.ranked(space_)) {
      if (std::ssize(report.top) == request_.top) break;
      if (!report.top.empty() && !trial->metrics.fits()) break;
      const bool is_new = shapes.insert(hash_of_shapes(trial->plan, problem_.cluster(), false)).second;
      if (is_new || space_.keeps_pipelines) report.top.push_back(*trial);
    }
    const PlanMetrics& best = report.best().metrics;
    report.within_limits = request_.goal.is_met_by(best) && (best.run || !problem_.training().steps);
    return report;
  }

  const PlanningProblem& problem_;
  const PlanRequest& request_;
  Ranking ranking_;
  Search search_;
  Space space_;
  /// This holds the plans of any software, where the report says what they would win.
  std::optional<Space> unrestricted_;
  Deadline deadline_;
  bool cut_short_ = false;
};

}  // namespace

bool needs_framework(const PlanningProblem& problem, const PlanRequest& request) {
  return request.launcher || (!request.any_software && !on_cpu_cores(problem.cluster()));
}

PlanReport find_plans(const PlanningProblem& problem, const PlanRequest& request) {
  return Planner(problem, request).plan();
}

}  // namespace gputwin::study
