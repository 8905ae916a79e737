// Fragmentation gradient descent (Weng et al., ATC 2023): a job goes where the expected fragment grows least.

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <unordered_map>

#include "base/random.hpp"
#include "base/sorting.hpp"
#include "workloads/jobs/placements/placements.hpp"

namespace gputwin::inline workloads {
namespace {

/// Lists the commonest demands among the site's jobs, until they cover 95% of them.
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

class Fgd final : public Placement {
 public:
  /// Many choices tie. In cluster order they would all fall on the first kind of node and use up its CPUs, so the
  /// nodes are tried in an order drawn once, unless the job is faster on one.
  explicit Fgd(const Site& site)
      : Placement(site), workload_(typical_demands(site)), nodes_(site.layout().nodes.size()) {
    std::iota(nodes_.begin(), nodes_.end(), 0);
    Random(site.seed(), Chance::placement).shuffle(nodes_);
  }

 protected:
  std::optional<Allocation> choose(JobId job, const Demand& demand, const Pool& pool) override {
    if (demand.nodes > 1) return std::nullopt;
    if (known_.size() > most_known) known_.clear();
    const std::uint64_t shape = shapes_.try_emplace(demand, shapes_.size()).first->second;
    Option best;
    int best_node = 0;
    double best_speed = 0;
    const std::vector<double> speeds = speeds_of(job, demand);
    for (const int node : nodes_) {
      if (pool.usable(node, demand) < std::max(1, demand.gpus)) continue;
      const auto [known, is_new] = known_.try_emplace(fingerprint(shape, node, pool));
      if (is_new) known->second = graded(best_on(node, demand, pool));
      const Option& option = known->second;
      if (option.growth > best.growth + negligible) continue;
      const double speed =
          speeds.empty() ? 1 : speeds[pool.layout().type_of(pool.layout().nodes[node].first_gpu + option.slot)];
      if (option.growth >= best.growth - negligible && speed <= best_speed) continue;
      best = option;
      best_speed = speed;
      best_node = node;
    }
    if (best.growth == Option().growth) return std::nullopt;
    if (demand.gpus == 0) return Allocation{.hosts = {{best_node, demand.host}}};
    return allocation_of(gpus_from(best_node, best.slot, demand, pool), demand, pool.layout());
  }

 private:
  struct Option {
    double growth = std::numeric_limits<double>::infinity();
    /// The job takes this slot first.
    int slot = 0;
  };

  static constexpr std::size_t most_known = 1'000'000;
  static constexpr double negligible = 1e-9;

  /// As in the authors' scheduler, a node's grade is floor(100 / (1 + e^growth)), with the growth in whole GPUs, so
  /// that near-equal choices tie. The grade is negated, as less is better here.
  static Option graded(Option option) {
    if (option.growth != Option().growth) option.growth = -std::floor(100 / (1 + std::exp(option.growth / whole_gpu)));
    return option;
  }

  /// Most nodes are in one of a few states, and the answer depends on nothing else.
  static std::uint64_t fingerprint(std::uint64_t shape, int node, const Pool& pool) {
    std::uint64_t bits = scrambled(scrambled(shape + 1) + pool.layout().cluster->nodes[node].group);
    for (const GpuId gpu : pool.layout().gpus_on(node))
      bits = scrambled(bits + pool.room(gpu) + pool.kibibytes_taken(gpu) * 2 * whole_gpu);
    return scrambled(bits + pool.host_room(node).millicpus);
  }

  static std::vector<GpuId> gpus_from(int node, int first_slot, const Demand& demand, const Pool& pool) {
    const Layout& layout = pool.layout();
    const GpuId first = layout.nodes[node].first_gpu + first_slot;
    std::vector<GpuId> gpus;
    for (GpuId gpu = first; gpu < first - first_slot + layout.nodes[node].gpus && std::ssize(gpus) < demand.gpus;
         ++gpu) {
      if (pool.suits(gpu, demand) && (!demand.one_type || layout.type_of(gpu) == layout.type_of(first)))
        gpus.push_back(gpu);
    }
    return gpus;
  }

  [[nodiscard]] Option best_on(int node, const Demand& demand, const Pool& pool) const {
    const Layout::Node& place = pool.layout().nodes[node];
    NodeRoom before{.node = node, .host = pool.host_room(node)};
    for (int slot = 0; slot < place.gpus; ++slot) before.gpus.push_back(pool.room(place.first_gpu + slot));
    const double fragment = expected_fragment(before, workload_, pool.layout());
    before.host.millicpus -= demand.node_host.millicpus + demand.host.millicpus * std::max(1, demand.gpus);
    if (demand.gpus == 0) return {expected_fragment(before, workload_, pool.layout()) - fragment};
    Option best;
    std::vector<std::pair<int, int>> tried;
    for (int slot = 0; slot < place.gpus; ++slot) {
      const std::pair kind(before.gpus[slot], pool.layout().type_of(place.first_gpu + slot));
      if (!pool.suits(place.first_gpu + slot, demand) || std::ranges::count(tried, kind) > 0) continue;
      tried.push_back(kind);
      const std::vector<GpuId> gpus = gpus_from(node, slot, demand, pool);
      if (std::ssize(gpus) < demand.gpus) continue;
      NodeRoom after = before;
      for (const GpuId gpu : gpus) after.gpus[gpu - place.first_gpu] -= demand.share;
      const double growth = expected_fragment(after, workload_, pool.layout()) - fragment;
      if (growth < best.growth - negligible) best = {growth, slot};
    }
    return best;
  }

  std::vector<TypicalDemand> workload_;
  std::vector<int> nodes_;
  std::map<Demand, std::uint64_t> shapes_;
  std::unordered_map<std::uint64_t, Option> known_;
};

}  // namespace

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

std::unique_ptr<Placement> make_fgd(const Site& site) { return std::make_unique<Fgd>(site); }

}  // namespace gputwin::inline workloads
