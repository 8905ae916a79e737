#pragma once

#include <optional>
#include <vector>

#include "base/random.hpp"
#include "workloads/jobs/scheduling/policy.hpp"

namespace gputwin::sim {

/// Cards and nodes fail at constant rates, busy or not, so every policy meets the same failures.
class FailureProcess {
 public:
  FailureProcess(const Layout& layout, std::uint64_t seed, Seconds start)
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

  [[nodiscard]] Seconds next() const { return next_; }

  /// Takes the failure that is due at `next`. Gives nothing if it falls on what is being repaired.
  std::optional<Outage> take() {
    const Cluster& cluster = *layout_.cluster;
    const Seconds now = next_;
    draw_next();
    const Seconds until = now + failures_.repair;
    if (random_.uniform() * (card_rate_ + node_rate_) < node_rate_) {
      const auto node = static_cast<int>(random_.below(layout_.nodes.size()));
      if (node_repairs_[node] > now) return std::nullopt;
      node_repairs_[node] = until;
      return Outage{.closed = closure_of(node, layout_),
                    .until = until,
                    .failed_cards = cluster.groups[cluster.nodes[node].group].cards()};
    }
    const GpuId gpu = cards_[random_.below(cards_.size())];
    if (gpu_repairs_[gpu] > now || node_repairs_[layout_.node_of(gpu)] > now) return std::nullopt;
    gpu_repairs_[gpu] = until;
    return Outage{.closed = {.gpus = cluster.on_card_of(gpu)}, .until = until, .failed_cards = 1};
  }

 private:
  void draw_next() {
    const double rate = card_rate_ + node_rate_;
    next_ = rate > 0 ? next_ + Seconds(random_.exponential() / rate) : Seconds::unlimited();
  }

  const Layout& layout_;
  Failures failures_;
  Random random_;
  /// A card is known by its first slot.
  std::vector<GpuId> cards_;
  /// These count failures a second over the whole cluster, and together make one Poisson process.
  double card_rate_ = 0;
  double node_rate_ = 0;
  /// Each GPU and each node is back at its time here.
  std::vector<Seconds> gpu_repairs_;
  std::vector<Seconds> node_repairs_;
  Seconds next_;
};

}  // namespace gputwin::sim
