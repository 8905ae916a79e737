#include "sim/jobs/swapping.hpp"

#include <algorithm>
#include <vector>

#include "base/sorting.hpp"

namespace gputwin::sim {
namespace {

struct Resident {
  Bytes memory;
  double duty = 1;
};

/// The least traffic comes of leaving all that fits in place, and swapping through one window for each job that runs at
/// a time. Finds the size of that window. A job that is smaller moves whole.
Bytes window_for(std::vector<Resident> residents, Bytes excess) {
  sort_by(residents, [](const Resident& resident) { return resident.memory.value(); });
  double at_a_time = 0;
  for (const Resident& resident : residents) at_a_time += resident.duty;
  double waiting = static_cast<double>(residents.size()) - std::max(1.0, at_a_time);
  for (const Resident& resident : residents) {
    if (waiting > 0 && excess <= resident.memory * waiting) return excess / waiting;
    excess -= resident.memory;
    --waiting;
  }
  return Bytes::unlimited();
}

/// This is the mean of what enters a GPU at a switch. As much leaves it meanwhile, in the other direction of the link.
Bytes swapped_in(std::vector<Resident> residents, Bytes capacity) {
  Bytes excess = Bytes() - capacity;
  for (const Resident& resident : residents) excess += resident.memory;
  if (!excess.positive()) return {};
  std::erase_if(residents, [](const Resident& resident) { return resident.duty == 1; });
  const Bytes window = window_for(residents, excess);
  Bytes bytes;
  // A job comes in once for each of its turns, or for each of its pauses if those are fewer.
  for (const auto& [memory, duty] : residents) bytes += std::min(memory, window) * std::min(duty, 1 - duty);
  return bytes;
}

}  // namespace

std::map<JobId, Seconds> swap_times(const View& view, const Site& site, const Links& links) {
  const Layout& layout = site.layout();
  std::map<GpuId, std::vector<Resident>> residents;
  for (const JobId job : view.running()) {
    const Bytes memory = site.gpu_memory(job, *view.allocation(job));
    if (!memory.positive()) continue;
    for (const GpuId gpu : view.allocation(job)->gpus) residents[gpu].push_back({memory, view.progress(job).duty});
  }
  std::map<GpuId, Bytes> by_gpu;
  std::map<int, Bytes> by_link;
  for (auto& [gpu, own] : residents) {
    const Bytes bytes = swapped_in(std::move(own), layout.memory_by_type[layout.type_of(gpu)]);
    if (!bytes.positive()) continue;
    by_gpu[gpu] = bytes;
    by_link[links.pcie(gpu, Direction::in)] += bytes;
    by_link[links.host_link(gpu, Direction::in)] += bytes;
  }
  std::map<JobId, Seconds> times;
  if (by_gpu.empty()) return times;
  for (const JobId job : view.running()) {
    if (view.progress(job).duty == 1) continue;
    for (const GpuId gpu : view.allocation(job)->gpus) {
      if (!by_gpu.contains(gpu)) continue;
      for (const int link : {links.pcie(gpu, Direction::in), links.host_link(gpu, Direction::in)})
        times[job] = std::max(times[job], by_link[link] / links.capacity(link));
    }
  }
  return times;
}

}  // namespace gputwin::sim
