#include "workloads/jobs/placements/fragmentation.hpp"

#include <algorithm>
#include <map>

#include "base/sorting.hpp"

namespace gputwin::inline workloads {

std::vector<TypicalDemand> typical_demands(const Site& site) {
  constexpr double coverage = 0.95;
  std::map<Demand, double> counts;
  double jobs = 0;
  for (JobId job = 0; job < site.job_count(); ++job) {
    if (!site.obstacle(job).empty()) continue;
    Demand shape = site.demand(job);
    // A job larger than a node wants whole nodes. Memory is no part of a shape, as in the paper.
    shape.gpus = std::min(shape.gpus, site.layout().largest_node);
    shape.host.kibibytes = 0;
    shape.node_host.kibibytes = 0;
    shape.gpu_kibibytes = 0;
    ++counts[shape];
    ++jobs;
  }
  std::vector<TypicalDemand> shapes;
  shapes.reserve(counts.size());
  for (const auto& [demand, count] : counts) shapes.push_back({demand, count});
  sort_by(shapes, [](const TypicalDemand& shape) { return -shape.frequency; });
  double covered = 0;
  std::size_t kept = 0;
  for (; covered < coverage * jobs; ++kept) covered += shapes[kept].frequency;
  shapes.resize(kept);
  for (TypicalDemand& shape : shapes) shape.frequency /= covered;
  return shapes;
}

double expected_fragment(const NodeRoom& room, std::span<const TypicalDemand> workload, const Layout& layout) {
  const GpuId first = layout.nodes[room.node].first_gpu;
  double expected = 0;
  for (const auto& [demand, frequency] : workload) {
    int idle = 0;
    int too_small = 0;
    int suitable = 0;
    for (int slot = 0; slot < std::ssize(room.gpus); ++slot) {
      const int free = std::max(0, room.gpus[slot]);
      idle += free;
      if (free >= demand.share && has_type(demand.types, layout.type_of(first + slot))) {
        ++suitable;
      } else {
        too_small += free;
      }
    }
    const bool runs_here = demand.gpus > 0 && suitable >= demand.gpus &&
                           layout.in_partition(room.node, demand.partition) &&
                           room.host.millicpus >= demand.node_host.millicpus + demand.host.millicpus * demand.gpus;
    expected += frequency * (runs_here ? too_small : idle);
  }
  return expected;
}

}  // namespace gputwin::inline workloads
