#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/process/isolation.hpp"
#include "study/plan/goal.hpp"
#include "study/plan/space.hpp"

namespace gputwin::study {

/// A trial is a plan that was simulated.
struct Trial {
  Plan plan;
  PlanMetrics metrics;
  /// The plan was simulated under this framework.
  std::string framework;
};

/// Tells the plans of one problem apart, by their options and a hash of their stages. Both forms of a plan have one
/// key.
using PlanKey = std::pair<PlanOptions, std::uint64_t>;

PlanKey key_of(const Plan& plan);

/// Keeps every simulation of one planning run, so that no plan is simulated twice.
class Trials {
 public:
  Trials(const PlanningProblem& problem, const Ranking& ranking, int workers)
      : problem_(problem), ranking_(ranking), workers_(workers) {}

  static constexpr double any_effort = std::numeric_limits<double>::infinity();

  /// Simulates in parallel those that are new, and declines any that would cost more effort than `allowance`. The
  /// deadline stops the simulations under way.
  void run(const std::vector<Plan>& plans, double allowance, const Deadline& deadline);
  [[nodiscard]] std::optional<double> declined_effort(const Plan& plan) const;
  [[nodiscard]] bool tried(const Plan& plan) const { return known_.contains(key_of(plan)); }
  /// Gives null if the plan was not simulated to the end.
  [[nodiscard]] const Trial* find(const Plan& plan) const;
  /// Lists the trials that the space admits, best first.
  [[nodiscard]] std::vector<const Trial*> ranked(const Space& space) const;
  [[nodiscard]] const Trial* best(const Space& space) const;

  [[nodiscard]] int count() const { return static_cast<int>(trials_.size()); }
  /// Gives the effort spent so far, in simulations of the smallest kind.
  [[nodiscard]] double effort() const { return effort_; }
  /// Gives what the simulator said of the plans that it refused or failed on.
  [[nodiscard]] const std::set<std::string>& failures() const { return failures_; }

 private:
  void record(const Plan& plan, std::string_view answer);

  const PlanningProblem& problem_;
  const Ranking& ranking_;
  int workers_;
  std::deque<Trial> trials_;
  /// A plan whose simulation failed has a null.
  std::map<PlanKey, const Trial*> known_;
  std::set<std::string> failures_;
  std::map<PlanKey, double> declined_;
  double effort_ = 0;
  double cheapest_ = any_effort;
};

enum class StageOrder : std::uint8_t { counts, ignored };

/// Plans with as many pipelines of each shape have the same hash, whatever their options, batches and cuts.
std::uint64_t hash_of_shapes(const Plan& plan, const Cluster& cluster, StageOrder order);

}  // namespace gputwin::study
