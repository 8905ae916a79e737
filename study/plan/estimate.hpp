#pragma once

#include <vector>

#include "study/plan/draft.hpp"
#include "study/plan/goal.hpp"

namespace gputwin::study {

/// What all the stages of a plan have in common.
struct PlanContext {
  const PlanLayout* layout = nullptr;
  PlanOptions options;
  LinearCost exchange;
  /// Passing slowdowns multiply the kernels' times by this.
  double jitter = 1;
  /// The time of a stage to reduce its gradients, and to gather its weights.
  Seconds reduce;
  Seconds gather;
  /// What of these comes with every pass.
  Seconds forward_traffic;
  Seconds backward_traffic;
  double drag = 0;
  /// The share of either that comes before the first unit or after the last, where nothing can hide it.
  double edge = 1;
  bool shards_weights = false;
};

/// One stage and one microbatch.
struct StageLoad {
  Seconds forward;
  Seconds backward;
  Seconds weight_gradient;
  Seconds kernels;
  Seconds send;
  /// From one microbatch to the next, when it never waits for another stage.
  Seconds period;
  Seconds update;
  Bytes shortfall;
};

struct PipelineLoad {
  /// Of its slowest stage.
  Seconds period;
  /// All its passes, and then what follows them.
  Seconds passes;
  Seconds tail;
  Joules energy;
  Bytes shortfall;
};

/// Closed forms for a step's time, energy and memory. They take microseconds and choose what is worth simulating.
class Estimator {
 public:
  explicit Estimator(const PlanningProblem& problem);

  [[nodiscard]] UnitCosts& costs() { return costs_; }
  [[nodiscard]] LayoutCosts& layout_costs() { return layout_costs_; }
  PlanContext context_of(PlanLayout& layout, const PlanOptions& options);
  /// The pipeline work's own cuts are not read.
  StageLoad stage_load(const PlanContext& context, const PipelineWork& work, int stage, UnitRange units);
  PipelineLoad pipeline_load(const PlanContext& context, const PipelineWork& work);
  PlanMetrics estimate(const PlanContext& context, const std::vector<PipelineWork>& works);
  /// The units of a stage that holds `layers` layers after the first `before`.
  [[nodiscard]] UnitRange units_of(int stage, int depth, int before, int layers) const;
  /// Stages estimated so far and the like: a measure of effort that does not depend on the machine.
  [[nodiscard]] double effort() const;
  void add_effort(double stages) { effort_ += stages; }

 private:
  [[nodiscard]] Seconds beside(Seconds work, Seconds traffic, const PlanContext& context) const;
  [[nodiscard]] Seconds tail(const PlanContext& context, const PipelineWork& work) const;

  const Training& training_;
  UnitCosts costs_;
  LayoutCosts layout_costs_;
  Weights dense_;
  Weights experts_;
  double effort_ = 0;
  /// Of the pipeline at hand.
  std::vector<StageLoad> loads_;
};

}  // namespace gputwin::study
