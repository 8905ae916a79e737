#include "workloads/training/plan_traits.hpp"

#include <algorithm>

namespace gputwin::inline workloads {

PlanTraits traits_of(const Plan& plan) {
  const Pipeline& first = plan.pipelines.front();
  int layers = 0;
  for (const Stage& stage : first.stages) layers += stage.layers;
  const auto size_of = [](const Stage& stage) { return stage.gpus.size(); };
  PlanTraits traits{.cp = plan.cp, .dp = plan.dp()};
  for (const Pipeline& pipeline : plan.pipelines) {
    traits.equal_batches &= pipeline.batch == first.batch && pipeline.micro_batch == first.micro_batch;
    traits.equal_microbatch_counts &= pipeline.microbatches() == first.microbatches();
    traits.same_cuts &= std::ranges::equal(pipeline.stages, first.stages, {}, &Stage::layers, &Stage::layers);
    traits.even_cuts &= std::ranges::equal(pipeline.stages, even_split(layers, pipeline.depth()), {}, &Stage::layers);
    traits.same_sizes &= std::ranges::equal(pipeline.stages, first.stages, {}, size_of, size_of);
    traits.one_shape &= pipeline.depth() == first.depth();
    traits.deepest = std::max(traits.deepest, pipeline.depth());
    for (const Stage& stage : pipeline.stages) {
      traits.one_shape &= stage.gpus.size() == first.stages.front().gpus.size();
      traits.widest_tp = std::max(traits.widest_tp, plan.tp_of(stage));
    }
  }
  return traits;
}

std::vector<GpuId> rank_order(const Plan& plan) {
  std::vector<GpuId> ranks;
  const int deepest = std::ranges::max_element(plan.pipelines, {}, &Pipeline::depth)->depth();
  for (int stage = 0; stage < deepest; ++stage) {
    for (const Pipeline& pipeline : plan.pipelines) {
      if (stage >= pipeline.depth()) continue;
      ranks.insert(ranks.end(), pipeline.stages[stage].gpus.begin(), pipeline.stages[stage].gpus.end());
    }
  }
  return ranks;
}

}  // namespace gputwin::inline workloads
