#include "sim/jobs/switching.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gputwin::sim {
namespace {

class NodeSet {
 public:
  explicit NodeSet(const Layout& layout) : layout_(layout), has_(layout.nodes.size()) {}

  void add(const Allocation& allocation) {
    for (const GpuId gpu : allocation.gpus) add(layout_.node_of(gpu));
    for (const Allocation::Host& host : allocation.hosts) add(host.node);
  }
  [[nodiscard]] int size() const { return size_; }

 private:
  void add(int node) {
    if (!has_[node]) ++size_;
    has_[node] = true;
  }

  const Layout& layout_;
  std::vector<bool> has_;
  int size_ = 0;
};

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

bool Switching::update(const View& view, SwitchMethod method, std::map<JobId, Seconds> swaps) {
  NodeSet nodes(layout_);
  for (const JobId job : view.running()) {
    if (view.progress(job).duty < 1) nodes.add(*view.allocation(job));
  }
  const std::pair before(method_, period());
  method_ = method;
  nodes_ = nodes.size();
  const bool swaps_changed = swaps != swaps_;
  swaps_ = std::move(swaps);
  longest_swap_ = {};
  for (const auto& [job, time] : swaps_) longest_swap_ = std::max(longest_swap_, time);
  return swaps_changed || before != std::pair(method_, period());
}

/// A node that misses a broadcast stays in the wrong slot until the next, and the whole job waits for it. So a job on n
/// nodes keeps (1 - lost time / period) * (1 - loss)^n.
double Switching::useful_share(JobId job, const Allocation& allocation) const {
  NodeSet own(layout_);
  own.add(allocation);
  const int nodes = own.size();
  const auto swap = swaps_.find(job);
  const Seconds lost = switch_time(nodes) + (swap == swaps_.end() ? Seconds() : swap->second);
  return (1 - lost / period()) * (method_ == SwitchMethod::broadcast ? std::pow(1 - gang_.loss, nodes) : 1);
}

std::optional<GangFigures> Switching::figures() const {
  if (switches_ == 0) return std::nullopt;
  return GangFigures{switches_, time_switching_ / switches_, broadcasts_ / switches_};
}

}  // namespace gputwin::sim
