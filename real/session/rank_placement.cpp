#include "real/session/rank_placement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>

#include "base/error.hpp"

namespace gputwin::real {
namespace {

struct Host {
  std::string name;
  std::deque<int> free_ranks;
  int ranks = 0;
  /// The nodes that the host already plays have this many slots.
  int slots_taken = 0;
};

/// g004 is g004.example.org, but two full names must agree in full.
bool same_host(std::string_view a, std::string_view b) {
  const std::string shorter = lower_case(a.size() < b.size() ? a : b);
  const std::string longer = lower_case(a.size() < b.size() ? b : a);
  return longer == shorter || longer.starts_with(shorter + ".");
}

class RankPlacer {
 public:
  RankPlacer(const Cluster& cluster, const std::vector<std::string>& hosts)
      : cluster_(cluster), placements_(hosts.size()) {
    for (int rank = 0; rank < std::ssize(hosts); ++rank) {
      auto host = std::ranges::find(hosts_, hosts[rank], &Host::name);
      if (host == hosts_.end()) host = hosts_.insert(host, {.name = hosts[rank]});
      host->free_ranks.push_back(rank);
      ++host->ranks;
    }
  }

  void place_named(int node, const std::string& name, const std::vector<GpuId>& gpus) {
    const auto host = std::ranges::find_if(hosts_, [&](const Host& other) {
      return same_host(other.name, name) || (name == "localhost" && hosts_.size() == 1);
    });
    if (host == hosts_.end()) {
      throw InputError(fmt::format(
          R"(the node {} is the host "{}", where no rank runs; start {} there with mpirun or srun, or remove "hosts")",
          cluster_.node_name(node), printable(name), gpus.size()));
    }
    place(*host, node, gpus);
  }

  void place_anywhere(int node, const std::vector<GpuId>& gpus) {
    place(*std::ranges::find_if(hosts_, [](const Host& host) { return !host.free_ranks.empty(); }), node, gpus);
  }

  [[nodiscard]] const std::vector<RankPlacement>& placements() const { return placements_; }

 private:
  void place(Host& host, int node, const std::vector<GpuId>& gpus) {
    if (host.free_ranks.size() < gpus.size()) {
      throw InputError(
          fmt::format("the node {} needs {} ranks on one host, and {} has {} for it; start as many on each "
                      "host as its node has GPUs in use",
                      cluster_.node_name(node), gpus.size(), printable(host.name), host.free_ranks.size()));
    }
    for (const GpuId gpu : gpus) {
      placements_[host.free_ranks.front()] = {gpu, host.name, host.slots_taken + cluster_.gpus[gpu].slot, host.ranks};
      host.free_ranks.pop_front();
    }
    host.slots_taken += cluster_.group_of(gpus.front()).gpus();
  }

  const Cluster& cluster_;
  std::vector<Host> hosts_;
  std::vector<RankPlacement> placements_;
};

}  // namespace

std::vector<RankPlacement> place_ranks(const Cluster& cluster, std::vector<GpuId> gpus,
                                       const std::vector<std::string>& hosts) {
  if (gpus.size() != hosts.size()) {
    throw InputError(fmt::format("the scenario uses {0} GPUs and {1} ranks were started; start {0}, one for each GPU",
                                 gpus.size(), hosts.size()));
  }
  std::ranges::sort(gpus);
  std::map<int, std::vector<GpuId>> by_node;
  for (const GpuId gpu : gpus) by_node[cluster.gpus[gpu].node].push_back(gpu);
  RankPlacer placer(cluster, hosts);
  for (const auto& [node, used] : by_node) {
    const std::vector<std::string>& names = cluster.group_of(used.front()).hosts;
    if (!names.empty()) placer.place_named(node, names[cluster.nodes[node].index_in_group], used);
  }
  for (const auto& [node, used] : by_node) {
    if (cluster.group_of(used.front()).hosts.empty()) placer.place_anywhere(node, used);
  }
  return placer.placements();
}

std::string rank_name(int rank, const RankPlacement& placement, const Cluster& cluster) {
  return fmt::format("rank {} ({} on {})", rank, cluster.gpu_name(placement.gpu), printable(placement.host));
}

}  // namespace gputwin::real
