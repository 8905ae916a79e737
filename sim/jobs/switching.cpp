#include "sim/jobs/switching.hpp"

#include <cmath>
#include <set>
#include <utility>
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

/// Where the jobs that take turns on a GPU need more memory than it has, the rest crosses PCIe. Finds the mean time
/// that this adds to a switch, for each job that has to wait for it.
std::map<JobId, Seconds> swap_times(const View& view, const Site& site, const Links& links) {
  std::map<GpuId, std::vector<Resident>> residents;
  for (const JobId job : view.running()) {
    const Bytes memory = site.gpu_memory(job, *view.allocation(job));
    if (!memory.positive()) continue;
    for (const GpuId gpu : view.allocation(job)->gpus) residents[gpu].push_back({memory, view.progress(job).duty});
  }
  std::map<GpuId, Bytes> by_gpu;
  std::map<int, Bytes> by_link;
  for (auto& [gpu, own] : residents) {
    const Bytes bytes = swapped_in(std::move(own), site.layout().memory_of(gpu));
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

void add_nodes(const Allocation& allocation, const Layout& layout, std::set<int>& nodes) {
  for (const GpuId gpu : allocation.gpus) nodes.insert(layout.node_of(gpu));
  for (const Allocation::Host& host : allocation.hosts) nodes.insert(host.node);
}

}  // namespace

Seconds Switching::switch_time(int nodes) const {
  if (nodes < 2) return gang_.switch_cost;
  return gang_.switch_cost + (method_ == SwitchMethod::unicast ? gang_.message_time * (nodes - 1) : gang_.jitter);
}

void Switching::advance_to(Seconds now) {
  const Seconds elapsed = now - now_;
  now_ = now;
  if (nodes_ == 0) return;
  const double switches = elapsed / period();
  switches_ += switches;
  time_switching_ += (switch_time(nodes_) + longest_swap_) * switches;
  counts_.sent += switches * nodes_;
  if (method_ == SwitchMethod::unicast) return;
  broadcasts_ += switches;
  counts_.missed += switches * nodes_ * gang_.loss;
}

bool Switching::update(const View& view, SwitchMethod method) {
  std::set<int> nodes;
  for (const JobId job : view.running()) {
    if (view.progress(job).duty < 1) add_nodes(*view.allocation(job), site_.layout(), nodes);
  }
  const std::pair before(method_, period());
  method_ = method;
  nodes_ = static_cast<int>(nodes.size());
  std::map<JobId, Seconds> swaps;
  if (knows_gpu_memory_) swaps = swap_times(view, site_, links_);
  const bool swaps_changed = swaps != swaps_;
  swaps_ = std::move(swaps);
  longest_swap_ = {};
  for (const auto& [job, time] : swaps_) longest_swap_ = std::max(longest_swap_, time);
  return swaps_changed || before != std::pair(method_, period());
}

/// A node that misses a broadcast stays in the wrong slot until the next, and the whole job waits for it. So a job on n
/// nodes keeps (1 - lost time / period) * (1 - loss)^n.
double Switching::useful_share(JobId job, const Allocation& allocation) const {
  std::set<int> own;
  add_nodes(allocation, site_.layout(), own);
  const auto nodes = static_cast<int>(own.size());
  const auto swap = swaps_.find(job);
  const Seconds lost = switch_time(nodes) + (swap == swaps_.end() ? Seconds() : swap->second);
  return (1 - lost / period()) * (method_ == SwitchMethod::broadcast ? std::pow(1 - gang_.loss, nodes) : 1);
}

std::optional<GangFigures> Switching::figures() const {
  if (switches_ == 0) return std::nullopt;
  return GangFigures{switches_, time_switching_ / switches_, broadcasts_ / switches_};
}

}  // namespace gputwin::sim
