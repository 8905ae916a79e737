#include "workloads/training/plan.hpp"

#include <algorithm>
#include <numeric>

#include "base/transformed.hpp"

namespace gputwin::inline workloads {

std::vector<GpuId> Plan::gpus() const {
  std::vector<GpuId> used;
  for (const Pipeline& pipeline : pipelines) {
    for (const Stage& stage : pipeline.stages) used.insert(used.end(), stage.gpus.begin(), stage.gpus.end());
  }
  return used;
}

std::vector<int> divisors_of(int number) {
  std::vector<int> divisors;
  for (int small = 1; small <= number / small; ++small) {
    if (number % small != 0) continue;
    divisors.push_back(small);
    if (small != number / small) divisors.push_back(number / small);
  }
  std::ranges::sort(divisors);
  return divisors;
}

std::vector<int> even_split(int layers, int parts) {
  const int most = (layers + parts - 1) / parts;
  std::vector<int> shares(parts, most);
  for (int lighter = 0; lighter < most * parts - layers; ++lighter) {
    const int part = lighter == 1 ? 0 : parts - std::max(1, lighter);
    --shares[part];
  }
  return shares;
}

std::vector<Pipeline> lay_out(const Grid& grid, int cp, int global_batch, int micro_batch) {
  const int width = grid.tp * cp;
  std::vector<Pipeline> pipelines(grid.dp, {.batch = global_batch / grid.dp, .micro_batch = micro_batch});
  GpuId next = 0;
  for (const int layers : grid.stage_layers) {
    for (Pipeline& pipeline : pipelines) {
      Stage& stage = pipeline.stages.emplace_back(Stage{std::vector<GpuId>(width), layers});
      std::iota(stage.gpus.begin(), stage.gpus.end(), next);
      next += width;
    }
  }
  return pipelines;
}

std::vector<bool> types_used_by(const Plan& plan, const Cluster& cluster) {
  std::vector<bool> used(cluster.gpu_types.size());
  for (const GpuId gpu : plan.gpus()) used[cluster.gpus[gpu].type] = true;
  return used;
}

GpuTypes gpu_types_in(const Plan& plan, const Cluster& cluster) {
  const std::vector<bool> used = types_used_by(plan, cluster);
  GpuTypes types = all_gpu_types(cluster);
  std::erase_if(types, [&](const GpuType* type) { return !used[type - cluster.gpu_types.data()]; });
  return types;
}

GpuTypes all_gpu_types(const Cluster& cluster) {
  return transformed(cluster.gpu_types, [](const GpuType& type) { return &type; });
}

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
