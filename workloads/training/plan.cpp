#include "workloads/training/plan.hpp"

#include <algorithm>
#include <numeric>

namespace gputwin::inline workloads {

std::vector<GpuId> Plan::gpus() const {
  std::vector<GpuId> used;
  for (const Pipeline& pipeline : pipelines) {
    for (const Stage& stage : pipeline.stages) used.insert(used.end(), stage.gpus.begin(), stage.gpus.end());
  }
  return used;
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

GpuTypes gpu_types_in(const Plan& plan, const Cluster& cluster) {
  std::vector<bool> used(cluster.gpu_types.size());
  for (const GpuId gpu : plan.gpus()) used[cluster.gpus[gpu].type] = true;
  GpuTypes types;
  for (std::size_t type = 0; type < used.size(); ++type) {
    if (used[type]) types.push_back(&cluster.gpu_types[type]);
  }
  return types;
}

GpuTypes all_gpu_types(const Cluster& cluster) {
  GpuTypes types;
  types.reserve(cluster.gpu_types.size());
  for (const GpuType& type : cluster.gpu_types) types.push_back(&type);
  return types;
}

}  // namespace gputwin::inline workloads
