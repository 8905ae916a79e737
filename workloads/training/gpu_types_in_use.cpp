#include "workloads/training/gpu_types_in_use.hpp"

namespace gputwin::inline workloads {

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
