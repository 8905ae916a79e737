#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "study/parallel.hpp"
#include "study/plan/recipe.hpp"

namespace gputwin::study {

struct Candidate {
  const Recipe* recipe = nullptr;
  Options options;
  Batching batching;
  /// Estimated.
  Figures figures;
  Score score;
};

/// Searches layouts and options by estimate alone: from many seeds, then best first through their neighbours.
class Screening {
 public:
  /// Recipes whose bound cannot beat `incumbent` are passed over.
  Screening(const Yard& yard, Estimator& estimator, const Judge& judge, const std::optional<Figures>& incumbent)
      : yard_(yard), space_(yard.space()), estimator_(estimator), judge_(judge), best_(incumbent) {}

  /// Goes on past the effort and the deadline only until it has one candidate.
  void explore(double effort, const Deadline& deadline);
  /// For each recipe, the best that it found with each schedule.
  [[nodiscard]] const std::vector<Candidate>& candidates() const { return candidates_; }
  /// Balanced again, with each GPU's own slowdown.
  std::optional<Plan> realize(const Candidate& candidate);
  [[nodiscard]] int layouts_estimated() const { return layouts_estimated_; }

 private:
  std::optional<PlanLayout> lay_out_recipe(const Recipe& recipe, double grain);
  void visit(const Recipe& recipe, const Candidate& parent);
  [[nodiscard]] std::vector<Recipe> ranked_seeds() const;

  const Yard& yard_;
  const Space& space_;
  Estimator& estimator_;
  const Judge& judge_;
  std::optional<Figures> best_;
  std::set<Recipe> visited_;
  /// Recipes whose neighbours are still to be visited.
  std::multimap<Score, Candidate> frontier_;
  std::vector<Candidate> candidates_;
  int layouts_estimated_ = 0;
};

/// Slowdowns closer than this count as equal in a plan that is simulated.
inline constexpr double fine_grain = 0.005;

}  // namespace gputwin::study
