#pragma once

#include <set>

#include "study/plan/screening.hpp"
#include "study/plan/trials.hpp"

namespace gputwin::study {

/// Searches one space after another. What each simulates counts for all the others.
class Search {
 public:
  Search(const PlanningProblem& problem, const Ranking& ranking, int workers);

  /// Screens by estimate, simulates the finalists, and refines the best. `effort` 1 is a full search. Past the deadline
  /// it goes on only until the space has one simulated plan. Gives the best plan, or null if the space has none.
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

  /// Takes the most promising candidates out of `waiting`, to be simulated together.
  std::vector<Finalist> next_wave(std::vector<Candidate>& waiting, std::size_t size, Screening& screening,
                                  const Corrections& corrections, const Space& space) const;
  /// Picks, among the plans that were too costly or were cut off, the cheapest that is about as good as any. Simulates
  /// it if it promises a clear gain.
  void simulate_one_of(const std::vector<Finalist>& passed_over, const Space& space, const Deadline& deadline);
  /// Gives the most effort that one simulation may take out of a budget.
  [[nodiscard]] double allowance(double budget) const;
  void simulate_finalists(Screening& screening, const Space& space, double effort, const Deadline& deadline);
  /// Picks the best plans that are not yet in `refined`, and adds them to it.
  std::vector<const Trial*> next_to_refine(const std::vector<const Trial*>& ranked,
                                           std::set<const Trial*>& refined) const;
  void add_refinements(const Trial& parent, const Space& space, std::vector<Refinement>& refinements);
  /// Takes untried plans from the back of `refinements`, for as long as they may beat the best.
  std::vector<Plan> take_plans(std::vector<Refinement>& refinements, std::size_t most, double error,
                               const Space& space) const;
  /// Says how many simulations to start together, with `left` effort to spend.
  [[nodiscard]] std::size_t wave_size(double left) const;

  const PlanningProblem& problem_;
  const Ranking& ranking_;
  Estimator estimator_;
  Inventory inventory_;
  Trials trials_;
  int layouts_estimated_ = 0;
};

}  // namespace gputwin::study
