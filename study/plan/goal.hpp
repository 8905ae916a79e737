#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>

#include "formats/result.hpp"
#include "study/plan/problem.hpp"

namespace gputwin::study {

enum class Objective : std::uint8_t { time, cost, energy };
inline constexpr auto objective_names = std::to_array<std::string_view>({"time", "cost", "energy"});
constexpr const auto& names_of(Objective /*kind*/) { return objective_names; }

/// What a plan achieves, by estimate or by simulation.
struct PlanMetrics {
  Seconds step_time;
  /// Of one step.
  Joules energy;
  std::optional<double> price_per_hour;
  int gpus = 0;
  int nodes = 0;
  /// What the tightest GPU needs beyond what the memory margin leaves it; negative if the plan fits.
  Bytes shortfall;
  /// Only a simulation gives these.
  Bytes peak_memory;
  std::optional<WholeRun> run;
  /// The tightest GPU fills this share of its usable memory, and lacks this much even without a margin.
  double fullness = 0;
  Bytes lacking;

  /// To fit is to keep the memory margin.
  [[nodiscard]] bool fits() const { return !shortfall.positive(); }
  /// The same plan, were its step this many times as long.
  [[nodiscard]] PlanMetrics stretched(double factor) const;
};

/// Lower is better. To fit comes first, then to keep the limits, then the objective.
struct Score {
  double shortfall = 0;
  /// The shares by which it passes the deadline and the budget.
  double excess = 0;
  double value = 0;

  auto operator<=>(const Score&) const = default;
};

struct Goal {
  Objective objective = Objective::time;
  /// These bound the whole run.
  std::optional<Seconds> deadline;
  std::optional<double> budget;

  /// Whether a simulated plan's run is within both bounds.
  [[nodiscard]] bool is_met_by(const PlanMetrics& metrics) const;
};

/// Ranks plans by a goal: over the whole run if the scenario gives its length, else over one step.
class Ranking {
 public:
  /// Refuses a goal that the scenario lacks the prices or the length for.
  Ranking(const Goal& goal, const PlanningProblem& problem);

  [[nodiscard]] Score score(const PlanMetrics& metrics) const;
  /// Whether `metrics` would beat `best` if they overstated the step time by the share `doubt`.
  [[nodiscard]] bool may_beat(const PlanMetrics& metrics, double doubt, const PlanMetrics& best) const;

 private:
  Goal goal_;
  const PlanningProblem& problem_;
};

}  // namespace gputwin::study
