#pragma once

#include <set>

#include "study/plan/screening.hpp"
#include "study/plan/trials.hpp"

namespace gputwin::study {

/// Searches one space after another. What each simulates counts for all the others.
class Search {
 public:
  Search(const PlanningProblem& problem, const Ranking& ranking, int workers);

  /// Screens by estimate, simulates the finalists, and refines the best. `effort` 1 is a full search. Past the
  /// deadline it goes on only until the space has one simulated plan. Null if it has none.
  const Trial* run(const Space& space, double effort, const Deadline& deadline);
  /// Simulates small changes to the best plans for as long as they promise a gain.
  void refine(const Space& space, double effort, const Deadline& deadline);

  [[nodiscard]] const Trials& trials() const { return trials_; }
  [[nodiscard]] const Inventory& inventory() const { return inventory_; }
  [[nodiscard]] int layouts_estimated() const { return layouts_estimated_; }

 private:
  class Corrections;
  struct Finalist;
  struct Refinement;

  /// Takes the most promising out of `waiting`.
  std::vector<Finalist> next_wave(std::vector<Candidate>& waiting, std::size_t size, Screening& screening,
                                  const Corrections& corrections, const Space& space) const;
  /// Of those declined or cut off, the cheapest that is about as good as any, if it promises a clear gain.
  void simulate_one_of(const std::vector<Finalist>& passed_over, const Space& space, const Deadline& deadline);
  /// The most effort that one simulation may take out of a budget.
  [[nodiscard]] double allowance(double budget) const;
  void simulate_finalists(Screening& screening, const Space& space, double effort, const Deadline& deadline);
  /// The best that are not yet in `refined`, which they join.
  std::vector<const Trial*> next_parents(const std::vector<const Trial*>& ranked,
                                         std::set<const Trial*>& refined) const;
  void add_refinements(const Trial& parent, const Space& space, std::vector<Refinement>& refinements);
  /// Takes untried plans from the back of `refinements`, for as long as they may beat the best.
  std::vector<Plan> take_plans(std::vector<Refinement>& refinements, std::size_t most, double doubt,
                               const Space& space) const;
  /// How many simulations to start together, with `left` effort to spend.
  [[nodiscard]] std::size_t wave_size(double left) const;

  const PlanningProblem& problem_;
  const Ranking& ranking_;
  Estimator estimator_;
  Inventory inventory_;
  Trials trials_;
  int layouts_estimated_ = 0;
};

}  // namespace gputwin::study
