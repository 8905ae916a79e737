#pragma once

#include <array>
#include <map>
#include <tuple>
#include <vector>

#include "sim/training/step_model.hpp"
#include "study/plan/space.hpp"
#include "workloads/training/compiler/units.hpp"

namespace gputwin::study {

/// All that the speed of a stage depends on, but for its GPUs' own slowdowns.
struct StageKind {
  /// Positions in `Cluster::gpu_types`.
  std::vector<int> types;
  int tp = 1;
  int cp = 1;
  sim::TimedChannel tensor{.stream = Stream::tensor};
  sim::TimedChannel context{.stream = Stream::context};
};

struct PassCost {
  Seconds kernels;
  /// Tensor- and context-parallel traffic that the kernels do not hide.
  Seconds traffic;
  Seconds host;
  /// All-to-alls among the experts, and their sizes together.
  double exchanges = 0;
  Bytes exchanged;
};

/// Of some units, for one microbatch.
struct WorkCost {
  /// By phase: forward, backward and weight gradient.
  std::array<PassCost, 3> passes{};
  Bytes kept;
  Bytes logits;
  /// Of the unit that needs most.
  Bytes buffers;

  void add(const WorkCost& other, double times);
};

/// Of the weights of some units.
struct StateCost {
  /// Weights, gradients and optimizer states.
  Bytes held;
  /// Copies kept of every unit, and those of the one at work.
  Bytes copies;
  Bytes working_copies;
  Seconds update;

  void add(const StateCost& other, double times);
};

/// Times and sizes the units of a model as the simulator would, once for each setting, and sums any run of them.
class UnitCosts {
 public:
  explicit UnitCosts(const PlanningProblem& problem) : cluster_(problem.cluster()), probe_(problem.training()) {}

  int add_kind(StageKind kind);
  WorkCost work(int kind, int micro_batch, const PlanOptions& options, UnitRange units);
  /// `deep` is for a stage of a pipeline that has several.
  StateCost states(int kind, int replicas, bool deep, const PlanOptions& options, UnitRange units);
  /// Units timed so far, as a measure of effort.
  [[nodiscard]] double units_timed() const { return units_timed_; }

 private:
  /// By kind of unit for a transformer. For a layer list, the running sums.
  template <class Cost>
  using Table = std::vector<Cost>;
  using Key = std::array<int, 6>;

  template <class Cost>
  struct Tables {
    std::map<Key, Table<Cost>> known;
    Key last_key{};
    const Table<Cost>* last = nullptr;
  };
  struct Known {
    StageKind kind;
    Tables<WorkCost> work;
    Tables<StateCost> states;
  };

  template <class Cost, class Measure>
  Cost sum(Tables<Cost>& tables, const Key& key, UnitRange units, const Measure& measure);
  void set_probe(const StageKind& kind, int replicas, const PlanOptions& options);
  [[nodiscard]] WorkCost measure_work(const StageKind& kind, int micro_batch, int unit) const;
  [[nodiscard]] StateCost measure_states(const StageKind& kind, bool deep, int unit) const;
  [[nodiscard]] PassCost time_body(const Body& body, const StageKind& kind, int micro_batch) const;

  const Cluster& cluster_;
  /// The job, with a plan that is changed to ask each question.
  Training probe_;
  std::map<int, Known> kinds_;
  double units_timed_ = 0;
};

}  // namespace gputwin::study
