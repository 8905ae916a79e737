#include "sim/jobs/failure_process.hpp"

#include <algorithm>

namespace gputwin::sim {

bool FailureProcess::Failure::strikes(const Allocation& allocation) const {
  const Allocation& closed = outage.closed;
  if (whole_node && std::ranges::count(allocation.hosts, closed.hosts.front().node, &Allocation::Host::node) > 0)
    return true;
  return std::ranges::any_of(closed.gpus, [&](GpuId gpu) { return std::ranges::binary_search(allocation.gpus, gpu); });
}

FailureProcess::FailureProcess(const Layout& layout, std::uint64_t seed, Seconds start)
    : layout_(layout),
      failures_(layout.cluster->failures.value_or(Failures{})),
      random_(seed, Chance::failures),
      gpu_repairs_(layout.cluster->gpus.size()),
      node_repairs_(layout.nodes.size()),
      next_(start) {
  const Cluster& cluster = *layout.cluster;
  for (GpuId gpu = 0; gpu < cluster.gpu_count(); ++gpu) {
    if (!cluster.group_of(gpu).mig || cluster.on_card_of(gpu).front() == gpu) cards_.push_back(gpu);
  }
  card_rate_ = static_cast<double>(cards_.size()) / failures_.gpu_mtbf.value();
  node_rate_ = layout.node_count() / failures_.node_mtbf.value();
  draw_next();
}

void FailureProcess::draw_next() {
  const double rate = card_rate_ + node_rate_;
  next_ = rate > 0 ? next_ + Seconds(random_.exponential() / rate) : Seconds::unlimited();
}

std::optional<FailureProcess::Failure> FailureProcess::take() {
  const Cluster& cluster = *layout_.cluster;
  const Seconds now = next_;
  draw_next();
  const Seconds until = now + failures_.repair;
  if (random_.uniform() * (card_rate_ + node_rate_) < node_rate_) {
    const auto node = static_cast<int>(random_.below(layout_.nodes.size()));
    if (node_repairs_[node] > now) return std::nullopt;
    node_repairs_[node] = until;
    return Failure{.outage = {closure_of(node, layout_), until},
                   .whole_node = true,
                   .cards = cluster.groups[cluster.nodes[node].group].cards()};
  }
  const GpuId gpu = cards_[random_.below(cards_.size())];
  if (gpu_repairs_[gpu] > now || node_repairs_[layout_.node_of(gpu)] > now) return std::nullopt;
  gpu_repairs_[gpu] = until;
  return Failure{.outage = {{.gpus = cluster.on_card_of(gpu)}, until}};
}

}  // namespace gputwin::sim
