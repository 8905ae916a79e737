#pragma once

#include <optional>
#include <vector>

#include "study/plan/pools.hpp"

namespace gputwin::study {

/// A stage as a layout shape asks for it.
struct StageRequest {
  /// A position in `GpuPools::pools`.
  int pool = 0;
  int tp = 1;

  auto operator<=>(const StageRequest&) const = default;
};

/// `count` pipelines of one shape.
struct PipelineShape {
  std::vector<StageRequest> stages;
  int count = 1;

  auto operator<=>(const PipelineShape&) const = default;
};

/// A layout without the names of its GPUs, so that alike GPUs do not multiply the search.
struct LayoutShape {
  std::vector<PipelineShape> pipelines;
  int cp = 1;
  /// Neighbouring GPUs serve the stages of one pipeline, and not the same stage of several.
  bool pipelines_together = false;
  /// GPUs of like speed are put together, and the slowest are the ones left over.
  bool by_speed = false;

  auto operator<=>(const LayoutShape&) const = default;
};

/// The pools that one search shapes from.
class GpuPools {
 public:
  GpuPools(const Space& space, const Inventory& inventory, const std::vector<double>& slowdowns);

  [[nodiscard]] const Space& space() const { return space_; }
  [[nodiscard]] const GpuPool& pool(int index) const { return pools_[index]; }
  /// After the true pools comes one of all their GPUs in cluster order, heedless of nodes and types, as a plan in the
  /// short form takes them. A layout shape that uses it uses no other.
  [[nodiscard]] int in_order() const { return static_cast<int>(pools_.size()) - 1; }
  [[nodiscard]] bool has_stragglers() const { return has_stragglers_; }

  /// By pool, the GPUs that the layout shape leaves.
  [[nodiscard]] std::vector<int> spare(const LayoutShape& shape) const;
  /// The most pipelines of this shape that `spare` GPUs allow.
  [[nodiscard]] int most_of(const std::vector<StageRequest>& stages, const std::vector<int>& spare, int cp) const;
  /// In the one spelling that equal layout shapes share. Nothing if the space has no such layout.
  [[nodiscard]] std::optional<LayoutShape> tidied(LayoutShape shape) const;
  /// No plan on these GPUs has a shorter step or a lower price.
  [[nodiscard]] PlanMetrics bound(const LayoutShape& shape) const;
  /// Empty if the nodes cannot be divided so.
  [[nodiscard]] std::vector<Pipeline> place(const LayoutShape& shape) const;

 private:
  [[nodiscard]] bool has_shapes_of(const LayoutShape& shape) const;
  [[nodiscard]] std::vector<std::vector<GpuId>> free_gpu_sets(const GpuPool& pool, int width, bool by_speed,
                                                              const std::vector<bool>& taken) const;

  const Space& space_;
  const Cluster& cluster_;
  const std::vector<double>& slowdowns_;
  std::vector<GpuPool> pools_;
  bool has_stragglers_ = false;
};

}  // namespace gputwin::study
