#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "base/process/isolation.hpp"
#include "study/plan/layout_shape.hpp"

namespace gputwin::study {

/// A candidate is a plan that has only been estimated.
struct Candidate {
  const LayoutShape* shape = nullptr;
  PlanOptions options;
  Batching batching;
  PlanMetrics metrics;
  Score score;
};

/// Searches layouts and options by estimate alone: from many seeds, then best first through their neighbours.
class Screening {
 public:
  /// The screening passes over a shape whose bound cannot beat `best_so_far`.
  Screening(const GpuPools& pools, Estimator& estimator, const Ranking& ranking,
            const std::optional<PlanMetrics>& best_so_far)
      : pools_(pools), space_(pools.space()), estimator_(estimator), ranking_(ranking), best_(best_so_far) {}

  /// Goes on past the effort and the deadline only until it has one candidate.
  void explore(double effort, const Deadline& deadline);
  /// Each shape gives its best candidate with each schedule.
  [[nodiscard]] const std::vector<Candidate>& candidates() const { return candidates_; }
  /// Balances the candidate again, with each GPU's own slowdown.
  std::optional<Plan> plan_for(const Candidate& candidate);
  [[nodiscard]] int layouts_estimated() const { return layouts_estimated_; }

 private:
  std::optional<PlanLayout> lay_out_shape(const LayoutShape& shape, double tolerance);
  void visit(const LayoutShape& shape, const Candidate& parent);
  [[nodiscard]] std::vector<LayoutShape> ranked_seeds() const;

  const GpuPools& pools_;
  const Space& space_;
  Estimator& estimator_;
  const Ranking& ranking_;
  std::optional<PlanMetrics> best_;
  std::set<LayoutShape> visited_;
  /// The neighbours of these are still to be visited.
  std::multimap<Score, Candidate> frontier_;
  std::vector<Candidate> candidates_;
  int layouts_estimated_ = 0;
};

/// Slowdowns closer than this count as equal in a plan that is simulated.
inline constexpr double fine_tolerance = 0.005;

}  // namespace gputwin::study
