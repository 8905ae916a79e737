#pragma once

#include <optional>
#include <vector>

#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "workloads/training/training.hpp"

namespace gputwin::inline workloads {

/// This is a plan as a scenario spells it, with the keys of its short form.
struct WrittenPlan : Plan {
  std::optional<int> tp;
  std::optional<int> pp;
  std::optional<int> replicas;
  std::optional<std::vector<int>> stage_layers;
  /// Only the writer fills this in, for a plan that has no short form.
  Json listed_pipelines;
};

/// Checks what a `plan` object says by itself, and not whether it suits a model, a batch and a cluster. The framework
/// gives some defaults.
WrittenPlan read_written_plan(const Field& field, const Framework& framework = {});

/// A job's plan is read on stand-ins, and may then get GPUs of any of the cluster's types.
enum class GpuChoice : std::uint8_t { by_plan, by_scheduler };

/// Reads the `plan` of a training object whose other keys are in `training`, and chooses the microbatches that it
/// leaves open. Listed pipelines also set the global batch.
void read_plan(const Field& training_field, const Cluster& cluster, GpuChoice choice, Training& training);
Json write_plan(const Plan& plan, const Cluster& cluster);
Schema plan_schema();
/// Refuses a plan that may use the group, if its GPUs are cut anew on demand.
void check_fixed_slices(const Field& training_field, const NodeGroup& group);

/// Reads `plan.pipelines`. The model, `micro_batch` and `cp` must already be in `training`.
std::vector<Pipeline> read_pipelines(const Field& field, const Training& training, const Cluster& cluster);
Json write_pipelines(const std::vector<Pipeline>& pipelines, const Cluster& cluster);
Schema pipelines_schema();

}  // namespace gputwin::inline workloads
