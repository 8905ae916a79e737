#include "calibrate/import/inventory.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include "core/catalogue/catalogue.hpp"
#include "core/format/ranges.hpp"

namespace gputwin {
namespace {

using Names = std::vector<std::string>;

/// 0 for no name, 1 for a site's own word, 2 for a family, 3 for a variant.
int exactness(const std::string& name) {
  if (name.empty()) return 0;
  const GpuType* gpu = catalogue::find_gpu(name);
  if (gpu == nullptr) return 1;
  return gpu->name == name ? 3 : 2;
}

bool may_be_same(const std::string& name, const std::string& other) {
  if (name == other || name.empty() || other.empty()) return true;
  const GpuType* first = catalogue::find_gpu(name);
  const GpuType* second = catalogue::find_gpu(other);
  return first != nullptr && second != nullptr && first->family == second->family &&
         (first->name != name || second->name != other);
}

bool agree(const NodeFacts& a, const NodeFacts& b) {
  if (a.gpus.size() < b.gpus.size() && !a.may_have_more_gpus) return false;
  if (b.gpus.size() < a.gpus.size() && !b.may_have_more_gpus) return false;
  for (std::size_t slot = 0; slot < std::min(a.gpus.size(), b.gpus.size()); ++slot) {
    if (!may_be_same(a.gpus[slot], b.gpus[slot])) return false;
  }
  return true;
}

void merge_gpus(NodeFacts& node, const NodeFacts& more) {
  if (more.gpus.empty()) return;
  node.may_have_more_gpus = more.may_have_more_gpus && (node.may_have_more_gpus || node.gpus.empty());
  node.gpus.resize(std::max(node.gpus.size(), more.gpus.size()), node.gpus.empty() ? "" : node.gpus.back());
  for (std::size_t slot = 0; slot < node.gpus.size(); ++slot) {
    const std::string& name = more.gpus[std::min(slot, more.gpus.size() - 1)];
    const bool covers = slot < more.gpus.size() || may_be_same(name, node.gpus[slot]);
    if (covers && name != node.gpus[slot] && exactness(name) > exactness(node.gpus[slot])) node.gpus[slot] = name;
  }
}

/// The later file wins.
void merge(NodeFacts& into, const NodeFacts& more) {
  merge_gpus(into, more);
  const auto take = [&](auto... members) { ((into.*members = more.*members ? more.*members : into.*members), ...); };
  take(&NodeFacts::compute_capability, &NodeFacts::gpu_memory, &NodeFacts::tdp, &NodeFacts::power_limit,
       &NodeFacts::pcie_bandwidth, &NodeFacts::peer_to_peer, &NodeFacts::interconnect, &NodeFacts::gpus_per_host_link,
       &NodeFacts::nics, &NodeFacts::nic_bandwidth, &NodeFacts::cpus, &NodeFacts::memory);
  into.partitions.insert(into.partitions.end(), more.partitions.begin(), more.partitions.end());
}

/// Nodes that Slurm describes alike share what a log shows of only some of them.
void share_among_twins(std::vector<NodeFacts>& nodes, std::map<std::string, Names> slurm_types) {
  using Key = std::tuple<int, double, Names, Names, Names>;
  std::map<Key, NodeFacts> known;
  std::vector<std::pair<NodeFacts*, const NodeFacts*>> twins;
  for (NodeFacts& node : nodes) {
    if (!node.cpus) continue;
    std::vector<std::string> families = node.gpus;
    for (std::string& name : families) {
      if (const GpuType* gpu = name.empty() ? nullptr : catalogue::find_gpu(name)) name = gpu->family;
    }
    NodeFacts& all = known[{node.cpus.value_or(0), node.memory.value_or(Bytes()).value(), node.partitions, families,
                            std::move(slurm_types[node.hosts.front()])}];
    merge(all, node);
    all.partitions.clear();
    twins.emplace_back(&node, &all);
  }
  for (const auto& [node, all] : twins) {
    const NodeFacts own = *node;
    merge(*node, *all);
    merge(*node, own);
    node->partitions = own.partitions;
  }
}

/// The files of one folder that agree are taken to be of one node.
std::vector<NodeFacts> unnamed_nodes(const std::vector<Findings>& files) {
  std::map<std::filesystem::path, std::vector<NodeFacts>> by_folder;
  for (const Findings& file : files) {
    auto& nodes = by_folder[std::filesystem::path(file.file).parent_path()];
    for (const NodeFacts& facts : file.nodes) {
      if (!facts.hosts.empty() || facts.gpus.empty()) continue;
      const auto same = std::ranges::find_if(nodes, [&](const NodeFacts& node) { return agree(node, facts); });
      merge(same == nodes.end() ? nodes.emplace_back() : *same, facts);
    }
  }
  std::vector<NodeFacts> all;
  for (const auto& [folder, nodes] : by_folder) all.insert(all.end(), nodes.begin(), nodes.end());
  return all;
}

}  // namespace

std::vector<NodeFacts> take_inventory(const std::vector<Findings>& files) {
  std::vector<NodeFacts> nodes;
  std::map<std::string, std::size_t> by_host;
  std::map<std::string, Names> slurm_types;
  for (const Findings& file : files) {
    for (const NodeFacts& facts : file.nodes) {
      for (const std::string& host : facts.hosts) {
        const auto [known, is_new] = by_host.try_emplace(std::string(short_host_name(host)), nodes.size());
        if (is_new) nodes.push_back({.hosts = {host}});
        merge(nodes[known->second], facts);
        if (file.kind.ends_with(".conf"))
          std::ranges::unique_copy(facts.gpus, std::back_inserter(slurm_types[nodes[known->second].hosts.front()]));
      }
    }
  }
  share_among_twins(nodes, std::move(slurm_types));
  const std::size_t named = nodes.size();
  for (const NodeFacts& facts : unnamed_nodes(files)) {
    bool placed = false;
    for (std::size_t index = 0; index < nodes.size(); ++index) {
      // A folder without a GPU's name adds to another's node; two that each name their GPUs are two nodes.
      const bool own_node = index >= named && !facts.gpus[0].empty() && !nodes[index].gpus[0].empty();
      if (own_node || nodes[index].gpus.empty() || !agree(nodes[index], facts)) continue;
      merge(nodes[index], facts);
      placed = true;
    }
    if (!placed) nodes.push_back(facts);
  }
  return nodes;
}

}  // namespace gputwin
