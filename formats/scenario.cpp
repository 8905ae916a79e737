#include "formats/scenario.hpp"

#include <numeric>

namespace gputwin::inline formats {

std::vector<GpuId> Scenario::gpus_in_use() const {
  if (const auto* training = std::get_if<Training>(&workload)) return training->plan.gpus();
  if (const auto* benchmark = std::get_if<CollectiveBenchmark>(&workload)) return benchmark->gpus(cluster);
  std::vector<GpuId> all(cluster.gpus.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace gputwin::inline formats
