#include <algorithm>
#include <ranges>

#include "base/transformed.hpp"
#include "study/plan/balance.hpp"
#include "study/plan/search.hpp"
#include "workloads/training/sharding.hpp"

namespace gputwin::study {
namespace {

/// Slowdowns closer than this count as equal while shapes are screened.
constexpr double coarse_tolerance = 0.05;
/// A layout this far behind the best still gets each schedule tuned.
constexpr double close_behind = 0.1;
/// A layout this far behind still gets a second round of tuning, and a look at its neighbours.
constexpr double within_reach = 0.5;

/// Finds good options for one layout, changing one thing at a time.
class Tuner {
 public:
  Tuner(PlanLayout& layout, const Space& space, Estimator& estimator, const Ranking& ranking)
      : layout_(layout), space_(space), estimator_(estimator), ranking_(ranking) {}

  std::optional<Candidate> start_from(const Candidate& parent) {
    const auto inherited = parent.shape != nullptr ? estimate(parent.options, parent.batching) : std::nullopt;
    if (inherited) return inherited;
    const PlanOptions plain = plain_options();
    std::optional<Candidate> start = estimate(plain, space_.batchings.front());
    if (!needs_equal_counts(plain, space_)) return start;
    // Where the batch does not divide evenly, only microbatches of different sizes can share it.
    for (const Batching& batching : space_.batchings | std::views::reverse) {
      if (start || batching.count == 0) break;
      start = estimate(plain, batching);
    }
    return start;
  }

  void tune(Candidate& best, bool keeps_schedule) {
    for (const int ep : space_.eps) change(best, &PlanOptions::ep, ep);
    tune_memory(best);
    for (const Ordering& ordering : space_.orderings) {
      if (!keeps_schedule || ordering.schedule == best.options.schedule)
        keep_better(best, estimate(ordering.applied_to(best.options), best.batching));
    }
    const auto sizes = space_.batchings | std::views::filter([](const Batching& one) { return one.size > 0; });
    const auto counts =
        space_.batchings | std::views::reverse | std::views::filter([](const Batching& one) { return one.count > 0; });
    tune_batching(best, best.options, sizes);
    tune_batching(best, best.options, counts);
    // With equal counts only larger microbatches give the fast GPUs more work, and those may need every saving to fit.
    if (needs_equal_counts(best.options, space_)) tune_batching(best, least_memory(best.options), counts);
    for (const bool sequence_parallel : space_.sequence_parallels) {
      change(best, &PlanOptions::sequence_parallel, sequence_parallel);
    }
  }

  /// Gives the best candidate with each schedule, with and without gradients sharded.
  [[nodiscard]] std::vector<Candidate> leaders() const {
    std::map<std::pair<Schedule, bool>, Candidate> best;
    for (const auto& [key, candidate] : estimated_) {
      if (!candidate) continue;
      const auto [known, is_new] =
          best.try_emplace({key.first.schedule, shards_gradients_at(key.first.zero)}, *candidate);
      if (candidate->score < known->second.score) known->second = *candidate;
    }
    return transformed(best, [](const auto& entry) { return entry.second; });
  }

 private:
  /// Sequence parallelism saves memory at no cost, so it is on wherever it can be.
  [[nodiscard]] PlanOptions plain_options() const {
    PlanOptions plain = space_.plainest_options();
    plain.sequence_parallel = space_.sequence_parallels.back();
    if (!suits(plain, layout_, space_)) plain.sequence_parallel = space_.sequence_parallels.front();
    return plain;
  }

  [[nodiscard]] PlanOptions least_memory(PlanOptions options) const {
    options.zero = space_.zeros.back();
    options.recompute = space_.recomputes.back();
    return options;
  }

  const std::optional<Candidate>& estimate(const PlanOptions& options, Batching batching) {
    const auto [known, is_new] = estimated_.try_emplace({options, batching});
    if (!is_new || !suits(options, layout_, space_)) return known->second;
    constexpr double stages_per_estimate = 8;
    estimator_.add_effort(stages_per_estimate);
    const PlanContext context = estimator_.context_of(layout_, options);
    if (const auto draft = balance(estimator_, context, batching, space_)) {
      const PlanMetrics metrics = estimator_.estimate(context, draft->works);
      known->second =
          Candidate{.options = options, .batching = batching, .metrics = metrics, .score = ranking_.score(metrics)};
    }
    return known->second;
  }

  static void keep_better(Candidate& best, const std::optional<Candidate>& other) {
    if (other && other->score < best.score) best = *other;
  }

  template <class T>
  void change(Candidate& best, T PlanOptions::* option, T value) {
    PlanOptions options = best.options;
    options.*option = value;
    keep_better(best, estimate(options, best.batching));
  }

  /// Sharding and recomputation stand in for each other, so they change together.
  void tune_memory(Candidate& best) {
    PlanOptions options = best.options;
    for (const int zero : space_.zeros) {
      for (const Recompute recompute : space_.recomputes) {
        options.zero = zero;
        options.recompute = recompute;
        const auto& other = estimate(options, best.batching);
        keep_better(best, other);
        if (!other || other->metrics.fits()) break;
      }
    }
  }

  /// Goes from small microbatches up, until they no longer fit or no longer help. The first that does not fit may be
  /// worth saving memory for.
  template <class Batchings>
  void tune_batching(Candidate& best, PlanOptions options, Batchings batchings) {
    constexpr int patience = 3;
    std::optional<Score> lowest;
    int worse = 0;
    for (const Batching& batching : batchings) {
      std::optional<Candidate> other = estimate(options, batching);
      if (!other) continue;
      const bool fits = other->metrics.fits();
      if (!fits && other->metrics.step_time < best.metrics.step_time) tune_memory(*other);
      keep_better(best, other);
      worse = lowest && !(other->score < *lowest) ? worse + 1 : 0;
      if (worse == 0) lowest = other->score;
      if (!other->metrics.fits() || worse == patience) break;
    }
  }

  PlanLayout& layout_;
  const Space& space_;
  Estimator& estimator_;
  const Ranking& ranking_;
  std::map<std::pair<PlanOptions, Batching>, std::optional<Candidate>> estimated_;
};

}  // namespace

std::optional<PlanLayout> Screening::lay_out_shape(const LayoutShape& shape, double tolerance) {
  std::vector<Pipeline> pipelines = space_.keeps_pipelines ? space_.problem->given.pipelines : pools_.place(shape);
  if (pipelines.empty()) return std::nullopt;
  PlanLayout layout = estimator_.layout_costs().layout_of(std::move(pipelines), shape.cp, tolerance);
  constexpr double stages_per_gpu_routed = 5;
  estimator_.add_effort(stages_per_gpu_routed *
                        std::max(layout.gpus, layout.dp() * layout.deepest * layout.widest / 4));
  return layout;
}

void Screening::visit(const LayoutShape& shape, const Candidate& parent) {
  const auto [kept, is_new] = visited_.insert(shape);
  if (!is_new) return;
  if (best_ && !space_.keeps_pipelines && !ranking_.may_beat(pools_.bound(shape), 0, *best_)) return;
  std::optional<PlanLayout> layout = lay_out_shape(shape, coarse_tolerance);
  if (!layout) return;
  Tuner tuner(*layout, space_, estimator_, ranking_);
  std::optional<Candidate> start = tuner.start_from(parent);
  if (!start) return;
  ++layouts_estimated_;
  const auto is_within = [&](double error) { return !best_ || ranking_.may_beat(start->metrics, error, *best_); };
  tuner.tune(*start, false);
  if (is_within(within_reach)) tuner.tune(*start, false);
  if (is_within(close_behind)) {
    for (Candidate leader : tuner.leaders()) tuner.tune(leader, true);
  }
  std::vector<Candidate> leaders = tuner.leaders();
  for (Candidate& leader : leaders) leader.shape = &*kept;
  const Candidate best = std::ranges::min(leaders, {}, &Candidate::score);
  if (!best_ || best.score < ranking_.score(*best_)) best_ = best.metrics;
  frontier_.emplace(best.score, best);
  candidates_.insert(candidates_.end(), leaders.begin(), leaders.end());
}

/// Shallow seeds come first, as they are quick to estimate and give the bound something to beat.
std::vector<LayoutShape> Screening::ranked_seeds() const {
  std::multimap<double, LayoutShape> by_likely_time;
  for (LayoutShape& seed : seed_shapes(pools_)) {
    auto shape = pools_.canonical(std::move(seed));
    if (!shape) continue;
    const auto stages = static_cast<double>(shape->pipelines.front().stages.size());
    const double layers = space_.problem->training().model.layers();
    const double likely_time = pools_.bound(*shape).step_time.value() * shape->cp * (1 + stages / layers);
    by_likely_time.emplace(likely_time, *std::move(shape));
  }
  return transformed(by_likely_time, [](const auto& entry) { return entry.second; });
}

void Screening::explore(double effort, const Deadline& deadline) {
  if (space_.keeps_pipelines) {
    visit({.cp = space_.cps.front()}, {});
    return;
  }
  const double start = estimator_.effort();
  const auto spent = [&](double share) {
    return !candidates_.empty() && (estimator_.effort() - start > effort * share || has_passed(deadline));
  };
  constexpr double share_of_seeds = 0.65;
  for (const LayoutShape& seed : ranked_seeds()) {
    if (spent(best_ && best_->fits() ? share_of_seeds : 1)) break;
    visit(seed, {});
  }
  while (!frontier_.empty() && !spent(1)) {
    const Candidate parent = frontier_.begin()->second;
    frontier_.erase(frontier_.begin());
    if (best_ && !ranking_.may_beat(parent.metrics, within_reach, *best_)) break;
    for (LayoutShape& neighbour : neighbouring_shapes(*parent.shape, pools_)) {
      constexpr double stages_per_shape = 10;
      estimator_.add_effort(stages_per_shape);
      if (const auto shape = pools_.canonical(std::move(neighbour)); shape && !spent(1)) visit(*shape, parent);
    }
  }
}

std::optional<Plan> Screening::plan_for(const Candidate& candidate) {
  for (const double tolerance : {fine_tolerance, coarse_tolerance}) {
    std::optional<PlanLayout> layout = lay_out_shape(*candidate.shape, tolerance);
    if (!layout) break;
    const auto draft =
        balance(estimator_, estimator_.context_of(*layout, candidate.options), candidate.batching, space_);
    if (draft) return plan_of(*draft, *layout, space_.problem->training());
  }
  return std::nullopt;
}

}  // namespace gputwin::study
