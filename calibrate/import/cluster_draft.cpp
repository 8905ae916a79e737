#include "calibrate/import/cluster_draft.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "calibrate/import/inventory.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/error.hpp"
#include "core/format/ranges.hpp"
#include "core/io/quantity_text.hpp"
#include "core/limits.hpp"
#include "cost/measured_curve.hpp"

namespace gputwin {
namespace {

/// Nodes that differ only in their names.
struct Group {
  NodeFacts facts;
  std::vector<std::string> hosts;
  int count = 0;
};

/// In the order of the leaf switches, which the simulator fills in cluster order.
std::vector<Group> grouped(std::vector<NodeFacts> nodes, const std::map<std::string, int>& leaf_of) {
  std::ranges::stable_sort(nodes, {}, [&](const NodeFacts& node) {
    const auto leaf = node.hosts.empty() ? leaf_of.end() : leaf_of.find(node.hosts[0]);
    return leaf == leaf_of.end() ? std::numeric_limits<int>::max() : leaf->second;
  });
  std::vector<Group> groups;
  for (NodeFacts& node : nodes) {
    const std::vector<std::string> hosts = std::exchange(node.hosts, {});
    const auto same = std::ranges::find_if(
        groups, [&](const Group& group) { return group.facts == node && group.hosts.empty() == hosts.empty(); });
    Group& group = same == groups.end() ? groups.emplace_back(Group{.facts = node}) : *same;
    group.hosts.insert(group.hosts.end(), hosts.begin(), hosts.end());
    ++group.count;
  }
  return groups;
}

/// For logs that list no ranks.
std::vector<Group> group_of_largest_run(const Profile& profile) {
  Group group{.facts = {.may_have_more_gpus = true}};
  int most_ranks = 0;
  for (const Measurement& taken : profile.measurements) {
    const int nodes = taken.nodes.value_or(0);
    if (nodes == 0 || taken.ranks <= most_ranks || taken.ranks / nodes > limits::gpus_per_node) continue;
    most_ranks = taken.ranks;
    group.count = nodes;
    group.facts.gpus.assign(taken.ranks / nodes, "");
  }
  return most_ranks > 0 ? std::vector{group} : std::vector<Group>();
}

/// By the least compute capability.
std::string_view stand_in_for(const std::string& name, double capability) {
  constexpr auto kinds =
      std::to_array<std::tuple<double, std::string_view, std::string_view>>({{12, "RTX-4090", "L40S"},
                                                                             {10, "B200", "B200"},
                                                                             {9, "H100", "H100"},
                                                                             {8.9, "RTX-4090", "L40S"},
                                                                             {8.6, "RTX-3090", "A40"},
                                                                             {8, "A100", "A100"},
                                                                             {7.5, "RTX-2080Ti", "Titan-RTX"},
                                                                             {7, "V100", "V100"},
                                                                             {6, "P100", "P100"}});
  for (const auto& [least, consumer, other] : kinds) {
    if (capability >= least) return name.find("GeForce") != std::string::npos ? consumer : other;
  }
  return "K80";
}

class Drafter {
 public:
  Drafter(const Import& import, const ImportHints& hints) : import_(import), hints_(hints) {}

  ClusterDraft draft() {
    for (const Findings& file : import_.files) {
      for (const auto& leaf : file.leaves) {
        for (const std::string& host : leaf) leaf_of_.try_emplace(host, leaf_sizes_.size());
        leaf_sizes_.push_back(static_cast<int>(leaf.size()));
      }
    }
    std::vector<Group> groups = grouped(take_inventory(import_.files), leaf_of_);
    if (groups.empty()) groups = group_of_largest_run(import_.profile);
    if (std::ranges::all_of(groups, [](const Group& group) { return group.facts.gpus.empty(); })) {
      throw InputError("--cluster: no file shows a node with GPUs; add the output of `nvidia-smi -L`, or slurm.conf");
    }
    several_nodes_ = groups.size() > 1 || groups[0].count > 1;
    Json nodes = Json::array();
    for (const Group& group : groups) nodes.push(write_group(group));
    Json cluster = Json::object({{"nodes", nodes}, {"network", write_network(groups)}});
    return {std::move(cluster), std::move(assumptions_)};
  }

 private:
  void assume(std::string_view sentence) {
    const std::string text = subject_.empty() ? std::string(sentence) : fmt::format("{}: {}", subject_, sentence);
    if (std::ranges::find(assumptions_, text) == assumptions_.end()) assumptions_.push_back(text);
  }

  std::string name_for(const NodeFacts& facts) {
    const GpuType* gpu = facts.gpus.empty()
                             ? nullptr
                             : catalogue::find_gpu(facts.gpus[0].empty() ? hints_.gpu.value_or("") : facts.gpus[0]);
    const std::string fallback = facts.gpus.empty() ? "cpus" : "gpus";
    const std::string stem = gpu != nullptr ? lower_case(gpu->family) : fallback;
    const int uses = ++names_[stem];
    return uses == 1 ? stem : fmt::format("{}.{}", stem, uses);
  }

  /// The variant of a family whose memory is nearest to what was seen.
  const GpuType& variant_of(const GpuType& usual, const NodeFacts& facts) {
    const GpuType* best = &usual;
    const auto misfit = [&](const GpuType& gpu) {
      const bool wrong_links = facts.interconnect && (facts.interconnect == Interconnect::pcie) !=
                                                         (gpu.usual_interconnect == Interconnect::pcie);
      return (facts.gpu_memory ? std::round(10 * std::abs(std::log(gpu.memory / *facts.gpu_memory))) : 0) +
             (wrong_links ? 0.5 : 0);
    };
    for (const auto& entry : catalogue::gpus()) {
      if (entry.gpu.family == usual.family && misfit(entry.gpu) < misfit(*best)) best = &entry.gpu;
    }
    assume(fmt::format("the {} is taken to be the {}", usual.family, best->name));
    return *best;
  }

  const GpuType& base_of(const std::string& name, const NodeFacts& facts) {
    if (const GpuType* gpu = name.empty() ? nullptr : catalogue::find_gpu(name))
      return gpu->name == name ? *gpu : variant_of(*gpu, facts);
    if (!hints_.gpu && !facts.compute_capability) {
      throw InputError(
          fmt::format("--cluster: {}; add the output of `nvidia-smi --query-gpu=name,compute_cap,memory.total "
                      "--format=csv`, or name the nearest of `gputwin list gpus` with --gpu",
                      name.empty() ? "no file names the GPUs of a node"
                                   : fmt::format("the catalogue has no \"{}\"", printable(name))));
    }
    const GpuType& base =
        *catalogue::find_gpu(hints_.gpu ? *hints_.gpu : stand_in_for(name, facts.compute_capability.value_or(0)));
    if (!name.empty())
      assume(fmt::format("the {} is not in the catalogue; it has the rates of the {}", name, base.name));
    if (name.empty() && !hints_.gpu)
      assume(fmt::format("the GPUs are taken to be the {}, by their compute capability", base.name));
    return base;
  }

  Json write_gpu(const std::string& name, const GpuType& base, const NodeFacts& facts) {
    constexpr double slower = 0.9;
    const bool foreign = !name.empty() && catalogue::find_gpu(name) == nullptr;
    const bool narrow = facts.pcie_bandwidth && *facts.pcie_bandwidth < base.pcie_bandwidth * slower;
    const bool peers_differ = facts.peer_to_peer.value_or(base.peer_to_peer) != base.peer_to_peer;
    if (!foreign && !narrow && !peers_differ) return base.name;
    Json gpu =
        Json::object({{"base", base.name}, {"name", foreign ? name : fmt::format("{} in {}", base.name, subject_)}});
    if (foreign && facts.gpu_memory) gpu.set("memory", exact_text(*facts.gpu_memory));
    if (foreign && facts.tdp && *facts.tdp > base.idle_power) gpu.set("tdp", exact_text(*facts.tdp));
    if (narrow) gpu.set("pcie_bandwidth", to_text(*facts.pcie_bandwidth));
    if (peers_differ) gpu.set("peer_to_peer", !base.peer_to_peer);
    return gpu;
  }

  void write_gpus(const NodeFacts& facts, Json& json) {
    std::vector<Json> slots;
    slots.reserve(facts.gpus.size());
    for (const std::string& name : facts.gpus) slots.push_back(write_gpu(name, base_of(name, facts), facts));
    const bool alike = std::ranges::adjacent_find(facts.gpus, std::not_equal_to()) == facts.gpus.end();
    json.set("gpu", alike ? slots[0] : Json(slots));
    if (facts.may_have_more_gpus) assume(fmt::format("a node has only the {} GPUs that the logs used", slots.size()));
    const GpuType& gpu = base_of(facts.gpus[0], facts);
    if (facts.interconnect && (facts.interconnect == Interconnect::pcie || gpu.link_bandwidth.positive())) {
      json.set("interconnect", name_of(*facts.interconnect));
    } else if (slots.size() > 1) {
      assume(fmt::format("the interconnect is {}", name_of(alike ? gpu.usual_interconnect : Interconnect::pcie)));
    }
    if (facts.gpus_per_host_link) json.set("gpus_per_host_link", facts.gpus_per_host_link);
    if (facts.power_limit && *facts.power_limit < facts.tdp.value_or(gpu.tdp) && *facts.power_limit > gpu.idle_power) {
      json.set("power_limit", exact_text(*facts.power_limit));
    }
  }

  /// The most that a node of the group is seen to send, over `nics` NICs. A two-node all-reduce may send the
  /// message only once, so it counts only where there is nothing else.
  [[nodiscard]] std::optional<Bandwidth> measured_nic_rate(const Group& group, int nics) const {
    std::map<bool, Bandwidth> best;
    for (const Measurement& taken : import_.profile.measurements) {
      const bool here =
          taken.hosts.empty() || std::ranges::find_first_of(taken.hosts, group.hosts) != taken.hosts.end();
      if (taken.kind != MeasurementKind::collective || taken.nodes.value_or(1) == 1 || !here ||
          taken.op >= CollectiveOp::all_to_all)
        continue;
      const int used = std::min(nics, taken.ranks / taken.nodes.value_or(1));
      const bool sure = taken.op != CollectiveOp::all_reduce || taken.nodes > 2;
      Bandwidth& rate = best[sure];
      for (const CurvePoint& point : curve_of(taken))
        rate = std::max(rate, point.bytes * (sure ? bus_factor(taken.op, taken.ranks) : 1) / point.time / used);
    }
    return best.empty() ? std::nullopt : std::optional(best.rbegin()->second);
  }

  void write_nics(const Group& group, Json& json) {
    constexpr auto usual_gigabits = std::to_array<double>({1, 10, 25, 40, 50, 100, 200, 400, 800});
    const std::optional<int> given = hints_.nics ? hints_.nics : group.facts.nics;
    const bool linked =
        !group.facts.gpus.empty() && base_of(group.facts.gpus[0], group.facts).usual_interconnect != Interconnect::pcie;
    const int nics = given.value_or(linked ? static_cast<int>(group.facts.gpus.size()) : 1);
    if (!given && several_nodes_)
      assume(fmt::format("a node has {} NIC{} (else give --nics)", nics, nics > 1 ? "s" : ""));
    json.set("nics", nics);
    const std::optional<Bandwidth> rate = hints_.nic_bandwidth ? hints_.nic_bandwidth : group.facts.nic_bandwidth;
    if (!rate && !several_nodes_) return;
    const auto measured = measured_nic_rate(group, nics);
    const double seen = rate.value_or(measured.value_or(NodeGroup::assumed_nic_bandwidth)).value() * 8e-9;
    const double gigabits =
        rate ? seen : *std::lower_bound(usual_gigabits.begin(), usual_gigabits.end() - 1, seen * 0.999);
    fastest_nic_ = std::max(fastest_nic_, gigabytes_per_second(gigabits / 8));
    json.set("nic_bandwidth", fmt::format("{:g}Gb/s", gigabits));
    if (!rate)
      assume(fmt::format("each NIC has {:g}Gb/s{} (else give --nic-bandwidth)", gigabits,
                         measured ? ", the next usual rate above what was measured" : ""));
  }

  Json write_group(const Group& group) {
    const NodeFacts& facts = group.facts;
    subject_ = name_for(facts);
    Json json = Json::object({{"name", subject_}, {"count", group.count}});
    if (!group.hosts.empty()) json.set("hosts", compress_hosts(group.hosts));
    if (group.hosts.empty()) assume(fmt::format("its files name no host, so its count is {}", group.count));
    if (!facts.gpus.empty()) write_gpus(facts, json);
    json.set("gpus", static_cast<int>(facts.gpus.size()));
    if (!facts.gpus.empty()) write_nics(group, json);
    if (facts.cpus) json.set("cpus", facts.cpus);
    if (facts.memory) json.set("memory", exact_text(*facts.memory));
    if (!facts.partitions.empty()) json.set("partitions", facts.partitions);
    return json;
  }

  Json write_network(const std::vector<Group>& groups) {
    subject_.clear();
    constexpr Bandwidth slowest_infiniband = gigabytes_per_second(5);
    const bool slow = fastest_nic_.positive() && fastest_nic_ < slowest_infiniband;
    const std::string_view kind =
        name_of(import_.network.value_or(slow ? NetworkKind::ethernet : NetworkKind::infiniband));
    Json json = Json::object({{"kind", kind}});
    if (!import_.network && several_nodes_) assume(fmt::format("the network is {} (else give --network)", kind));
    if (leaf_sizes_.size() < 2) return json;
    const int per_leaf = std::max(1, std::ranges::max(leaf_sizes_));
    assume("the spine is not oversubscribed; topology.conf does not count uplinks");
    std::set<std::pair<int, int>> placings;
    int position = 0;
    for (const Group& group : groups) {
      for (const std::string& host : group.hosts)
        placings.emplace(position++ / per_leaf, leaf_of_.contains(host) ? leaf_of_.at(host) : -1);
    }
    if (placings.size() != leaf_sizes_.size()) {
      assume(
          fmt::format("the nodes fill leaves of {} in order, which is not quite how topology.conf has them", per_leaf));
    }
    return json.set("nodes_per_leaf", per_leaf);
  }

  const Import& import_;
  const ImportHints& hints_;
  std::map<std::string, int> leaf_of_;
  std::vector<int> leaf_sizes_;
  bool several_nodes_ = false;
  Bandwidth fastest_nic_;
  std::map<std::string, int> names_;
  /// The group being written.
  std::string subject_;
  std::vector<std::string> assumptions_;
};

}  // namespace

ClusterDraft draft_cluster(const Import& import, const ImportHints& hints) { return Drafter(import, hints).draft(); }

}  // namespace gputwin
