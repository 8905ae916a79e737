#include "hardware/network/router.hpp"

#include <algorithm>
#include <utility>

namespace gputwin::inline hardware {
namespace {

constexpr std::array both_ways{Direction::out, Direction::in};

bool has_nvlink_fabric(const NodeGroup& group) {
  return group.interconnect == Interconnect::nvswitch || group.interconnect == Interconnect::nvlink;
}

/// A transfer crosses the fabric on its way to a link, so no kind of link makes up for the fabric's own kind.
void take_worse(const NetworkConstants& link, NetworkConstants& constants) {
  constants.tree_share = std::min(constants.tree_share, link.tree_share);
  constants.hop_latency = std::max(constants.hop_latency, link.hop_latency);
  constants.connection_rate = std::min(constants.connection_rate, link.connection_rate);
}

}  // namespace

Router::Router(const Cluster& cluster)
    : cluster_(cluster),
      links_(cluster),
      measured_(cluster),
      weights_(links_.count()),
      node_weights_(2 * cluster.nodes.size()) {
  for (int index = 0; index < std::ssize(cluster.network.links); ++index) {
    const auto [first, second] = cluster.network.links[index].groups;
    group_links_[{first, second}] = index;
    group_links_[{second, first}] = index;
  }
}

Route Router::route(const GpuGroups& groups) {
  route_ = {.shape = {.ranks = groups.size, .network = constants_of_fabric()}, .connection_share = 0};
  note_gpus(groups.gpus);
  for (int index = 0; index < groups.count(); ++index) {
    const Gpus group = groups.group(index);
    if (groups.pattern == Pattern::ring) add_ring(group);
    if (groups.pattern == Pattern::all_to_all) add_all_to_all(group);
    if (groups.pattern == Pattern::pairs) add_pair(group[0], group[1]);
    if (groups.pattern == Pattern::storage) add_storage(group[0]);
  }
  if (route_.connection_share == 0) route_.connection_share = 1;
  collect_loads();
  measured_.adjust(groups, links_, route_);
  set_rates();
  return std::move(route_);
}

Route Router::host_route(int node, GpuId gpu) {
  route_ = {.shape = {.network = constants_of_fabric()}};
  add_host(gpu, Direction::in, 1);
  if (const GpuPlace& place = cluster_.gpus[gpu]; place.node != node) {
    add_port(links_.host_nic(node, gpu, Direction::out), node, Direction::out, place.group, 1);
    add_remote(gpu, Direction::in, cluster_.nodes[node].group, 1);
    const auto uplink = links_.host_spine(node, gpu, Direction::out);
    if (uplink && links_.leaf(node) != links_.leaf(place.node)) {
      add(*uplink, 1);
      add_spine(gpu, Direction::in, 1);
    }
  }
  collect_loads();
  set_rates();
  return std::move(route_);
}

void Router::note_gpus(Gpus gpus) {
  GroupShape& shape = route_.shape;
  shape.reduces_in_switch = true;
  for (const GpuId gpu : gpus) {
    const GpuType& type = cluster_.type_of(gpu);
    if (shape.gpu == nullptr) shape.gpu = &type;
    if (shape.gpu != &type && std::ranges::count(shape.other_gpus, &type) == 0) {
      shape.other_gpus.push_back(&type);
      if (type.link_bandwidth < shape.gpu->link_bandwidth) std::swap(shape.gpu, shape.other_gpus.back());
    }
    shape.reduces_in_switch &= reduces_in_switch(type, cluster_.group_of(gpu).interconnect);
  }
}

void Router::collect_loads() {
  route_.loads.reserve(touched_.size());
  for (const int link : touched_) {
    route_.loads.push_back({link, weights_[link]});
    weights_[link] = 0;
  }
  touched_.clear();
}

void Router::set_rates() {
  using enum LinkKind;
  std::array<Bandwidth, link_kind_names.size()> by_kind{};
  by_kind.fill(Bandwidth::unlimited());
  Bandwidth tightest = Bandwidth::unlimited();
  for (const auto& [link, weight] : route_.loads) {
    const Bandwidth rate = links_.capacity(link) / weight;
    Bandwidth& limit = by_kind.at(static_cast<std::size_t>(links_.kind(link)));
    limit = std::min(limit, rate);
    if (rate < tightest) route_.tightest = links_.kind(link);
    tightest = std::min(tightest, rate);
  }
  std::erase_if(route_.loads, [&](const LinkLoad& load) { return links_.kind(load.link) == nvlink; });
  const auto rate_of = [&](LinkKind kind) { return by_kind.at(static_cast<std::size_t>(kind)); };
  GroupShape& shape = route_.shape;
  shape.nvlink_rate = rate_of(nvlink);
  shape.pcie_rate = std::min({rate_of(pcie), rate_of(host_link), rate_of(storage)});
  shape.node_rate = std::min(shape.nvlink_rate, shape.pcie_rate);
  shape.port_rate = std::min(rate_of(nic), rate_of(tcp_stack));
  shape.trunk_rate = std::min(rate_of(spine), rate_of(group_link));
  shape.network_rate = std::min(shape.port_rate, shape.trunk_rate);
  if (shape.network_rate == Bandwidth::unlimited()) return;
  const Bandwidth loaded = loaded_rate(std::min(rate_of(nic), rate_of(spine)));
  shape.loaded_share = std::min(1.0, loaded / shape.network_rate);
}

/// Flows collide in the switches of the fabric, but RDMA does no worse there than TCP would over the same wires.
Bandwidth Router::loaded_rate(Bandwidth fabric_rate) {
  double busiest_node = 0;
  for (const int side : touched_nodes_) {
    busiest_node = std::max(busiest_node, node_weights_[side]);
    node_weights_[side] = 0;
  }
  touched_nodes_.clear();
  const NetworkConstants& tcp = cluster_.network.constants_for(NetworkKind::ethernet);
  const Bandwidth over_tcp = std::min(fabric_rate, tcp.host_rate / busiest_node) * tcp.loaded_share;
  return std::max(fabric_rate * constants_of_fabric().loaded_share, over_tcp);
}

std::vector<Router::Gpus> Router::by_node(Gpus group) {
  sorted_.assign(group.begin(), group.end());
  std::ranges::sort(sorted_);
  std::vector<Gpus> nodes;
  for (auto first = sorted_.begin(); first != sorted_.end();) {
    const int node = cluster_.gpus[*first].node;
    const auto end = std::find_if(first, sorted_.end(), [&](GpuId gpu) { return cluster_.gpus[gpu].node != node; });
    nodes.emplace_back(first, end);
    first = end;
  }
  route_.shape.nodes = std::max(route_.shape.nodes, static_cast<int>(nodes.size()));
  return nodes;
}

void Router::add_ring(Gpus group) {
  const std::vector<Gpus> nodes = by_node(group);
  int crossings = 0;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    const Gpus local = nodes[index];
    const int peers = static_cast<int>(local.size()) - 1;
    for (int i = 0; i < peers; ++i) add_local(local[i], local[i + 1], 1, peers);
    if (nodes.size() == 1) {
      add_local(local.back(), local.front(), 1, peers);
      return;
    }
    const Gpus next = nodes[(index + 1) % nodes.size()];
    add_ring_edge(local, next);
    if (link_between(cluster_.gpus[local[0]].group, cluster_.gpus[next[0]].group)) ++crossings;
  }
  route_.shape.link_crossings = std::max(route_.shape.link_crossings, crossings);
}

/// NCCL's channels spread a ring over the NICs of all the group's GPUs on a node.
void Router::add_ring_edge(Gpus from, Gpus to) {
  const bool leaves_leaf = links_.leaf(cluster_.gpus[from[0]].node) != links_.leaf(cluster_.gpus[to[0]].node);
  for (const Direction way : both_ways) {
    const Gpus own = way == Direction::out ? from : to;
    const int other_group = cluster_.gpus[(way == Direction::out ? to : from)[0]].group;
    const auto opens_rail = [&](std::size_t i) { return i == 0 || links_.rail(own[i]) != links_.rail(own[i - 1]); };
    double rails = 0;
    for (std::size_t i = 0; i < own.size(); ++i) rails += opens_rail(i) ? 1 : 0;
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (!opens_rail(i)) continue;
      add_remote(own[i], way, other_group, 1 / rails);
      if (leaves_leaf) add_spine(own[i], way, 1 / rails);
    }
    add_host(way == Direction::out ? own.back() : own.front(), way,
             has_nvlink_fabric(cluster_.group_of(own[0])) ? 0 : 1);
  }
}

void Router::add_all_to_all(Gpus group) {
  const double share = 1.0 / static_cast<double>(group.size());
  RankCounts ranks{.all = static_cast<int>(group.size())};
  for (const GpuId gpu : group) {
    ++ranks.by_group[cluster_.gpus[gpu].group];
    ++ranks.by_leaf[links_.leaf(cluster_.gpus[gpu].node)];
  }
  for (const Gpus local : by_node(group)) {
    const int on_node = static_cast<int>(local.size());
    for (const GpuId gpu : local) {
      for (const GpuId peer : local) {
        if (peer != gpu) add_local(gpu, peer, share, on_node - 1);
      }
      add_remote_peers(gpu, on_node, ranks);
    }
  }
}

void Router::add_remote_peers(GpuId gpu, int on_node, const RankCounts& ranks) {
  const double share = 1.0 / ranks.all;
  const GpuPlace& place = cluster_.gpus[gpu];
  for (const Direction way : both_ways) {
    for (const auto& [other_group, peers] : ranks.by_group) {
      add_remote(gpu, way, other_group, share * (peers - (other_group == place.group ? on_node : 0)));
    }
    add_spine(gpu, way, share * (ranks.all - ranks.by_leaf.at(links_.leaf(place.node))));
    if (!has_nvlink_fabric(cluster_.group_of(gpu))) add_host(gpu, way, share * (ranks.all - on_node));
  }
}

void Router::add_pair(GpuId from, GpuId to) {
  const GpuPlace& sender = cluster_.gpus[from];
  const GpuPlace& receiver = cluster_.gpus[to];
  if (sender.node == receiver.node) {
    add_local(from, to, 1, 1);
    return;
  }
  route_.shape.nodes = 2;
  add_ring_edge({&from, 1}, {&to, 1});
  // Rails meet only at the spine, unless the sender first hands the data to a neighbour over NVLink (PXN).
  const bool changes_rail = cluster_.network.rail_optimized && links_.rail(from) != links_.rail(to) &&
                            !has_nvlink_fabric(cluster_.group_of(from));
  if (changes_rail && links_.leaf(sender.node) == links_.leaf(receiver.node)) {
    add_spine(from, Direction::out, 1);
    add_spine(to, Direction::in, 1);
  }
}

void Router::add_storage(GpuId gpu) {
  route_.shape.crosses_pcie = true;
  add(links_.storage(cluster_.gpus[gpu].node), 1);
  add_host(gpu, Direction::in, 1);
}

void Router::add_local(GpuId from, GpuId to, double weight, int peers) {
  const NodeGroup& group = cluster_.group_of(from);
  const bool paired = group.interconnect == Interconnect::nvlink_pairs &&
                      group.card_of(cluster_.gpus[from].slot) / 2 == group.card_of(cluster_.gpus[to].slot) / 2;
  if (has_nvlink_fabric(group) || paired) {
    // Direct links are dealt out among all the other GPUs of the node, and only those to peers carry data.
    const double usable = group.interconnect == Interconnect::nvlink ? peers / std::max(1.0, group.cards() - 1.0) : 1;
    add(links_.nvlink(from, Direction::out), weight / usable);
    add(links_.nvlink(to, Direction::in), weight / usable);
    return;
  }
  route_.shape.crosses_pcie = true;
  const GpuType& sender = cluster_.type_of(from);
  const GpuType& receiver = cluster_.type_of(to);
  const bool direct = sender.peer_to_peer && receiver.peer_to_peer && sender.family == receiver.family;
  const auto staging_cost = [&](const GpuType& gpu) {
    return direct ? 1 : std::max(1.0, gpu.constants.pcie_share / gpu.constants.staged_pcie_share);
  };
  add(links_.pcie(from, Direction::out), weight * staging_cost(sender));
  add(links_.pcie(to, Direction::in), weight * staging_cost(receiver));
  if (direct && links_.host_link(from, Direction::out) == links_.host_link(to, Direction::out)) return;
  add(links_.host_link(from, Direction::out), weight);
  add(links_.host_link(to, Direction::in), weight);
}

void Router::add_host(GpuId gpu, Direction way, double weight) {
  add(links_.pcie(gpu, way), weight);
  add(links_.host_link(gpu, way), weight);
}

void Router::add_remote(GpuId gpu, Direction way, int other_group, double weight) {
  add_port(links_.nic(gpu, way), cluster_.gpus[gpu].node, way, other_group, weight);
}

void Router::add_port(int nic, int node, Direction way, int other_group, double weight) {
  if (weight <= 0) return;
  const Network& network = cluster_.network;
  route_.connection_share = route_.connection_share == 0 ? weight : std::min(route_.connection_share, weight);
  add(nic, weight);
  const int side = 2 * node + static_cast<int>(way);
  if (node_weights_[side] == 0) touched_nodes_.push_back(side);
  node_weights_[side] += weight;
  bool over_tcp = network.kind == NetworkKind::ethernet;
  if (const auto index = link_between(cluster_.nodes[node].group, other_group)) {
    GroupShape& shape = route_.shape;
    over_tcp = over_tcp || network.links[*index].kind == NetworkKind::ethernet;
    shape.link_latency = std::max(shape.link_latency, network.links[*index].latency);
    shape.link_crossings = std::max(shape.link_crossings, 1);
    take_worse(network.constants_for(network.links[*index].kind), shape.network);
    if (const auto link = links_.group_link(*index, node, way)) add(*link, weight);
  }
  if (!over_tcp) return;
  route_.shape.crosses_tcp = true;
  add(links_.tcp_stack(node, way), weight);
}

void Router::add_spine(GpuId gpu, Direction way, double weight) {
  if (const auto link = links_.spine(gpu, way)) add(*link, weight);
}

void Router::add(int link, double weight) {
  if (weight <= 0) return;
  if (weights_[link] == 0) touched_.push_back(link);
  weights_[link] += weight;
}

std::optional<int> Router::link_between(int group, int other_group) const {
  const auto found = group_links_.find({group, other_group});
  return found == group_links_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace gputwin::inline hardware
