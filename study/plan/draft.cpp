#include "study/plan/draft.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "study/launch/rules.hpp"
#include "workloads/training/plan_traits.hpp"

namespace gputwin::study {
namespace {

std::optional<Grid> grid_of(const Plan& plan) {
  const PlanTraits traits = traits_of(plan);
  if (!traits.equal_batches || !traits.same_cuts || !traits.one_shape) return std::nullopt;
  GpuId next = 0;
  if (!std::ranges::all_of(rank_order(plan), [&](GpuId gpu) { return gpu == next++; })) return std::nullopt;
  Grid grid{.tp = traits.widest_tp, .dp = plan.dp()};
  for (const Stage& stage : plan.pipelines.front().stages) grid.stage_layers.push_back(stage.layers);
  return grid;
}

bool suits_framework(const PlanOptions& options, const PlanLayout& layout, const Space& space) {
  const PlanOutline outline{.tp = layout.widest / layout.cp,
                            .pp = layout.deepest,
                            .cp = layout.cp,
                            .ep = options.ep,
                            .zero = options.zero,
                            .sequence_parallel = options.sequence_parallel,
                            .schedule = options.ordering.schedule,
                            .recompute = options.recompute};
  return launch_obstacle(space.problem->training(), outline).empty();
}

}  // namespace

bool suits(const PlanOptions& options, const PlanLayout& layout, const Space& space) {
  const Model& model = space.problem->training().model;
  const int chunks = options.ordering.virtual_stages;
  if (needs_same_cuts(options, space) && layout.shallowest != layout.deepest) return false;
  if (chunks > 1 && (layout.deepest == 1 || layout.deepest * chunks > model.layers() + 2)) return false;
  if (options.ep > 1 && (layout.dp() % options.ep != 0 || !layout.same_sizes)) return false;
  if (layout.deepest == 1 && options.ordering != space.orderings.front()) return false;
  if (layout.dp() * layout.cp == 1 && options.zero != space.zeros.front()) return false;
  if (layout.widest == layout.cp && options.sequence_parallel != space.sequence_parallels.front()) return false;
  return !space.framework_only || suits_framework(options, layout, space);
}

bool needs_same_cuts(const PlanOptions& options, const Space& space) {
  return !space.own_cuts || options.zero > 0 || options.ep > 1 || options.ordering.virtual_stages > 1;
}

bool needs_equal_batches(const PlanOptions& options, const PlanLayout& layout, const Space& space) {
  return !space.allows(Optimisation::batch_shares) || options.ep > 1 || layout.cp > 1;
}

bool needs_equal_counts(const PlanOptions& options, const Space& space) {
  return space.framework_only && needs_equal_microbatch_counts(options.zero);
}

bool is_valid(const PlanDraft& draft, const PlanLayout& layout, const Space& space) {
  const PipelineWork& first = draft.works.front();
  const int chunks = draft.options.ordering.virtual_stages;
  const bool same_cuts = needs_same_cuts(draft.options, space) || layout.cp > 1;
  const bool equal_batches = needs_equal_batches(draft.options, layout, space);
  const bool same_counts = needs_equal_counts(draft.options, space);
  return suits(draft.options, layout, space) && std::ranges::all_of(draft.works, [&](const PipelineWork& work) {
           const auto depth = std::ssize(work.layers);
           return (!same_cuts || work.layers == first.layers) &&
                  (!equal_batches || work.micro_batch == first.micro_batch) &&
                  (!(equal_batches || same_counts) || work.microbatches == first.microbatches) &&
                  (chunks == 1 || work.microbatches % depth == 0) &&
                  work.microbatches * depth <= limits::passes / chunks;
         });
}

PlanOptions options_of(const Plan& plan) {
  return {plan.zero, plan.recompute, plan.sequence_parallel, {plan.schedule, plan.virtual_stages}, plan.ep};
}

PlanDraft draft_of(const PlanLayout& layout, const PlanOptions& options) {
  PlanDraft draft{options};
  for (int index = 0; index < std::ssize(layout.classes); ++index) {
    const Pipeline& pipeline = layout.pipelines[layout.classes[index].members.front()];
    PipelineWork& work = draft.works.emplace_back(
        PipelineWork{index, layout.classes[index].size(), pipeline.micro_batch, pipeline.microbatches()});
    for (const Stage& stage : pipeline.stages) work.layers.push_back(stage.layers);
  }
  return draft;
}

Plan plan_of(const PlanDraft& draft, const PlanLayout& layout, const Training& training) {
  const PlanOptions& options = draft.options;
  Plan plan{.pipelines = layout.pipelines,
            .cp = layout.cp,
            .ep = options.ep,
            .zero = options.zero,
            .sequence_parallel = options.sequence_parallel,
            .schedule = options.ordering.schedule,
            .virtual_stages = options.ordering.virtual_stages,
            .recompute = options.recompute,
            .overlap_tp = training.plan.overlap_tp,
            .overlap_dp = training.plan.overlap_dp};
  std::vector<int> taken(layout.classes.size());
  for (const PipelineWork& work : draft.works) {
    for (int member = 0; member < work.count; ++member) {
      Pipeline& pipeline = plan.pipelines[layout.classes[work.class_index].members[taken[work.class_index]++]];
      pipeline.batch = work.batch();
      pipeline.micro_batch = work.micro_batch;
      for (int stage = 0; stage < pipeline.depth(); ++stage) pipeline.stages[stage].layers = work.layers[stage];
    }
  }
  plan.grid = grid_of(plan);
  return plan;
}

}  // namespace gputwin::study
