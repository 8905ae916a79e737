#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/transformed.hpp"
#include "study/launch/slurm_job.hpp"

namespace gputwin::study {
namespace {

/// Sites mostly name a type after its family, which does not do where the cluster has two of one family.
std::string slurm_type(int type, const Cluster& cluster) {
  if (const SliceKind* slice = cluster.slice_kind(type)) return slice->profile;
  const GpuType& gpu = cluster.gpu_types[type];
  const bool alone = !gpu.custom && std::ranges::count(cluster.gpu_types, gpu.family, &GpuType::family) == 1;
  return lower_case(alone ? gpu.family : gpu.name);
}

/// Lists the other groups whose nodes Slurm may give in place of this group's, if only hosts and partitions are asked
/// for.
std::vector<const NodeGroup*> substitutes_for(const NodeGroup& group, const Cluster& cluster) {
  std::vector<const NodeGroup*> substitutes;
  if (!group.hosts.empty()) return substitutes;
  for (const NodeGroup& other : cluster.groups) {
    const bool shares_partition =
        group.partitions.empty() ||
        std::ranges::find_first_of(group.partitions, other.partitions) != group.partitions.end();
    if (&other != &group && other.count > 0 && other.gpus() > 0 && shares_partition) substitutes.push_back(&other);
  }
  return substitutes;
}

void ask_for_gpus(JobComponent& component, const std::vector<int>& types, const Cluster& cluster) {
  const NodeGroup& group = *component.group;
  component.gpus = static_cast<int>(types.size());
  if (cluster.gpu_types[types.front()].architecture == Architecture::cpu) return;
  const auto differs = [&](const NodeGroup* other) { return other->slots != group.slots; };
  const bool picks_from_mix =
      types != group.slots && std::ranges::count(group.slots, types.front()) != std::ssize(group.slots);
  component.guesses_type = picks_from_mix || std::ranges::any_of(substitutes_for(group, cluster), differs);
  std::map<std::string, int> counts;
  for (const int type : types) {
    const std::string resource = component.guesses_type ? "gpu:" + slurm_type(type, cluster) : "gpu";
    ++counts[resource];
  }
  const auto requests =
      transformed(counts, [](const auto& one) { return fmt::format("{}:{}", one.first, one.second); });
  component.gres = fmt::format("{}", fmt::join(requests, ","));
}

/// Listed slowdowns and leaf switches make the nodes of one group unlike.
bool tells_nodes_apart(const Cluster& cluster) {
  return !cluster.variability.slowdowns.empty() || cluster.network.nodes_per_leaf.has_value();
}

}  // namespace

std::vector<JobComponent> job_components(const std::vector<GpuId>& ranks, const Cluster& cluster) {
  const bool one_gpu = ranks.size() == 1;
  std::map<int, std::vector<std::optional<int>>> by_node;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    const GpuPlace& place = cluster.gpus[ranks[rank]];
    std::vector<std::optional<int>>& slots = by_node[place.node];
    slots.resize(one_gpu ? 1 : cluster.groups[place.group].gpus());
    slots[one_gpu ? 0 : place.slot] = rank;
  }
  std::vector<JobComponent> components;
  for (const auto& [node, slots] : by_node) {
    const NodeGroup& group = cluster.groups[cluster.nodes[node].group];
    if (components.empty() || components.back().group != &group) {
      components.push_back({.group = &group});
      ask_for_gpus(components.back(), one_gpu ? std::vector{cluster.gpus[ranks.front()].type} : group.slots, cluster);
    }
    JobComponent& component = components.back();
    ++component.nodes;
    if (!group.hosts.empty()) component.hosts.push_back(group.hosts[cluster.nodes[node].index_in_group]);
    component.ranks.insert(component.ranks.end(), slots.begin(), slots.end());
  }
  return components;
}

std::vector<std::string> assumptions_of(const std::vector<JobComponent>& components, const Cluster& cluster) {
  std::vector<std::string> assumed;
  for (const JobComponent& component : components) {
    const NodeGroup& group = *component.group;
    const auto assume = [&](const std::string& text) {
      assumed.push_back(fmt::format(R"(nodes "{}": {})", printable(group.name), text));
    };
    const auto has_same_gpus = [&](const NodeGroup* other) { return other->slots == group.slots; };
    if (component.guesses_type) {
      assume(fmt::format(R"(Slurm knows their GPUs as {}; give "hosts", or edit --gres in the script)",
                         printable(component.gres)));
    }
    if (std::ranges::any_of(substitutes_for(group, cluster), has_same_gpus)) {
      assume(R"(other nodes with the same GPUs serve as well; give "hosts" or "partitions")");
    } else if (group.hosts.empty() && group.count > 1 && tells_nodes_apart(cluster)) {
      assume(R"(Slurm gives the nodes that were simulated, in their order; give "hosts")");
    }
  }
  return assumed;
}

}  // namespace gputwin::study
