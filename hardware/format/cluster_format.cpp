#include "hardware/format/cluster_format.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/io/assumption_format.hpp"
#include "base/io/keys.hpp"
#include "base/io/quantity_text.hpp"
#include "base/io/table.hpp"
#include "base/limits.hpp"
#include "base/transformed.hpp"
#include "hardware/catalogue/calibration.hpp"
#include "hardware/catalogue/catalogue.hpp"
#include "hardware/catalogue/profile_format.hpp"

namespace gputwin::inline hardware {
namespace {

void read_link_ends(const Field& between, GroupLink& link, const Cluster& cluster) {
  const auto ends = between.items();
  if (ends.size() != 2) between.fail("name two node groups");
  const auto names = names_in(cluster.groups, &NodeGroup::name);
  const auto group_at = [&](const Field& end) {
    const auto found = std::ranges::find(names, end.text());
    if (found == names.end()) end.fail("no node group has this name; " + suggest(end.text(), names));
    return static_cast<int>(found - names.begin());
  };
  link.groups = {group_at(ends[0]), group_at(ends[1])};
  if (link.groups[0] == link.groups[1]) between.fail("name two different groups; nic_bandwidth limits one group");
  for (const GroupLink& other : cluster.network.links) {
    if (std::ranges::is_permutation(other.groups, link.groups)) between.fail("these groups have two links; keep one");
  }
}

Json write_link_ends(const GroupLink& link, const Cluster& cluster) {
  return std::vector{cluster.groups[link.groups[0]].name, cluster.groups[link.groups[1]].name};
}

const Keys<GroupLink, const Cluster>& link_keys() {
  using Row = Key<GroupLink, const Cluster>;
  static const Keys<GroupLink, const Cluster> keys(
      "link",
      Row("between", schemas::of_length(schemas::list_of(takes::text().schema), 2, 2),
          "The link joins these two node groups.", {.required = true}, read_link_ends, write_link_ends),
      Row("bandwidth", &GroupLink::bandwidth, takes::quantity<Bandwidth>(), "It has this rate.", {.required = true}),
      Row("latency", &GroupLink::latency, takes::quantity_or_zero<Seconds>(), "Crossing it takes this time."),
      Row("shared", &GroupLink::shared, takes::boolean(), "All the nodes share the rate; otherwise each has it."),
      Row("kind", &GroupLink::kind, takes::choice<NetworkKind>(),
          "Its traffic pays for the worse of this kind and the network's.", {.by_default = "the network's"}));
  return keys;
}

void read_links(const Field& field, Network& network, const Cluster& cluster) {
  for (const Field& item : field.items()) {
    GroupLink link{.kind = network.kind};
    link_keys().read(item, link, cluster);
    network.links.push_back(link);
  }
}

Json write_links(const Network& network, const Cluster& cluster) {
  return transformed(network.links, [&](const GroupLink& link) { return link_keys().write(link, cluster); });
}

const Keys<Network, const Cluster>& network_keys() {
  using Row = Key<Network, const Cluster>;
  static const Keys<Network, const Cluster> keys(
      "network",
      Row("kind", &Network::kind, takes::choice<NetworkKind>(),
          "The fabric is of this kind; `ethernet` is TCP through the host."),
      Row("rail_optimized", &Network::rail_optimized, takes::boolean(),
          "Each NIC position has leaf switches of its own."),
      Row("oversubscription", &Network::oversubscription, takes::number(1, 1e4),
          "This is the rate of a leaf's downlinks over that of its uplinks."),
      Row("nodes_per_leaf", &Network::nodes_per_leaf, takes::integer(1, limits::gpus),
          "This many nodes fill a leaf switch, in cluster order.", {.by_default = "one leaf for all"}),
      Row("links", schemas::list_of(link_keys().schema()), "These limit the traffic between pairs of node groups.",
          {.by_default = "none"}, read_links, write_links));
  return keys;
}

void read_network(const Field& field, Cluster& cluster) {
  network_keys().read(field, cluster.network, cluster);
  if (cluster.network.oversubscription > 1 && !cluster.network.nodes_per_leaf) {
    field.fail_at("nodes_per_leaf", "an oversubscribed fabric needs this; say how many nodes share a leaf switch");
  }
}

Json write_network(const Cluster& cluster) { return network_keys().write(cluster.network, cluster); }

/// Nodes that agree in all of this form one group.
struct NodeKind {
  std::string model;
  int gpus = 0;
  int cpus = 0;
  double memory_mib = 0;

  bool operator==(const NodeKind&) const = default;
};

/// A GPU keeps the name that the list gives it, so that the jobs of the same trace find it.
void name_gpu(const std::string& model, Json& group) {
  if (catalogue::find_gpu(model) != nullptr) {
    group.set("gpu", model);
    return;
  }
  const std::string base = model == "V100M16" ? "V100-SXM2-16GB" : "V100-SXM2-32GB";
  group.set("gpu", Json::object({{"name", model}, {"base", base}}));
  if (model.starts_with("V100M")) return;
  const std::string text = fmt::format(
      R"(the node list's GPU "{}" is not in the catalogue, so it has the figures of a {}; describe it in a node group)",
      printable(model), base);
  write_assumptions(group, {{text, "gpu"}});
}

/// Adds the nodes of the file that `field` names: a table in the form of Alibaba's 2023 trace, a row for each node.
void read_node_list(const Field& field, Cluster& cluster) {
  const Table table = Table::of_file(field.path(), {"sn", "cpu_milli", "memory_mib", "gpu", "model"});
  if (table.rows() > limits::gpus) field.fail(fmt::format("a cluster may have {} nodes; list fewer", limits::gpus));
  table.refuse_repeats("sn");
  std::vector<std::pair<NodeKind, int>> kinds;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const NodeKind kind{std::string(table.text(row, "model")), table.integer(row, "gpu", 0, limits::gpus_per_node),
                        table.integer(row, "cpu_milli", 1000, 1'000'000'000) / 1000,
                        table.number(row, "memory_mib", 1, 1e12)};
    if (kind.gpus > 0 && kind.model.empty()) table.fail(row, "model", "name the GPUs of this node");
    auto found = std::ranges::find(kinds, kind, &std::pair<NodeKind, int>::first);
    if (found == kinds.end()) found = kinds.insert(found, {kind, 0});
    ++found->second;
    if (kinds.size() > limits::node_groups) {
      table.fail(row, "sn",
                 fmt::format("a cluster may have {} kinds of node; round their figures", limits::node_groups));
    }
  }
  for (const auto& [kind, count] : kinds) {
    Json group = Json::object({{"name", fmt::format("{}{}", kind.gpus > 0 ? "gpu" : "cpu", cluster.groups.size())},
                               {"count", count},
                               {"gpus", kind.gpus},
                               {"cpus", kind.cpus},
                               {"memory", mebibytes(kind.memory_mib).value()}});
    if (kind.gpus > 0) name_gpu(kind.model, group);
    read_node_group({group, field.path().string()}, cluster);
  }
}

void read_nodes(const Field& field, Cluster& cluster) {
  if (field.is_text()) {
    read_node_list(field, cluster);
  } else {
    const auto groups = field.items();
    if (groups.size() > limits::node_groups) {
      field.fail(
          fmt::format(R"(a cluster may have {} node groups; join like nodes with "count")", limits::node_groups));
    }
    for (const Field& group : groups) read_node_group(group, cluster);
  }
  if (cluster.gpus.empty()) field.fail("the cluster has no GPU; add a node group that has some");
}

Json write_nodes(const Cluster& cluster) {
  return transformed(cluster.groups, [&](const NodeGroup& group) { return write_node_group(group, cluster); });
}

void read_calibration(const Field& field, Cluster& cluster) {
  const auto names = names_in(cluster.gpu_types, &GpuType::name);
  for (const Field& item : field.one_or_many()) {
    Profile profile = read_user_profile(item.is_text() ? Field::of_file(item.path()) : item, names);
    if (item.is_text()) profile.name = item.path().filename().string();
    if (profile.name.empty()) profile.name = fmt::format("calibration.{}", cluster.calibration.size());
    cluster.calibration.push_back(std::move(profile));
  }
}

Json write_calibration(const Cluster& cluster) { return transformed(cluster.calibration, write_profile); }

void check_failures(const Field& field, const Failures& /*failures*/) {
  if (!field.has("gpu_mtbf") && !field.has("node_mtbf")) field.fail_at("gpu_mtbf", "this key is required; add it");
}

Value<Failures> failures_value() {
  const auto mtbf = takes::quantity<Seconds>({.least = Seconds(1)});
  static const Keys<Failures> keys(
      "failures",
      Key("gpu_mtbf", &Failures::gpu_mtbf, mtbf, "A GPU fails after this time, on average.", {.by_default = "never"}),
      Key("node_mtbf", &Failures::node_mtbf, mtbf, "A node fails after this time, on average.",
          {.by_default = "never"}),
      Key("repair", &Failures::repair, takes::quantity_or_zero<Seconds>(),
          "A failed part is out of use for this time."));
  Value<Failures> value = takes::object(keys, check_failures);
  value.schema = schemas::needing_any_of(value.schema, {{"gpu_mtbf"}, {"node_mtbf"}});
  return value;
}

/// Makes the row of a part that has functions of its own, which see the whole cluster.
Key<Cluster> part_key(std::string_view name, Schema schema, std::string_view meaning, KeyOptions options,
                      void (*read)(const Field&, Cluster&), Json (*write)(const Cluster&)) {
  return {name,
          std::move(schema),
          meaning,
          options,
          [read](const Field& field, Cluster& cluster, auto& /*context*/) { read(field, cluster); },
          [write](const Cluster& cluster, auto& /*context*/) { return write(cluster); }};
}

const Keys<Cluster>& cluster_keys() {
  const Schema path = takes::text().schema;
  const Schema groups = schemas::of_length(schemas::list_of(node_group_schema()), 1, limits::node_groups);
  const KeyOptions none{.by_default = "none"};
  static const Keys<Cluster> keys(
      "cluster",
      part_key("nodes", schemas::any_of({path, groups}),
               "This lists the node groups, or is the path of a node list in Alibaba's form.", {.required = true},
               read_nodes, write_nodes),
      part_key("network", network_keys().schema(), "This joins the nodes.", {.by_default = "non-blocking InfiniBand"},
               read_network, write_network),
      part_key("variability", variability_schema(), "This says how GPUs of one type differ in speed.", none,
               read_variability, write_variability),
      Key("failures", &Cluster::failures, failures_value(), "This says how often GPUs and nodes fail.", none),
      Key("power_budget", &Cluster::power_budget, takes::quantity<Watts>(), "All the GPUs together may draw this much.",
          {.by_default = "no limit"}),
      part_key("calibration", schemas::one_or_many(schemas::any_of({path, profile_schema()})),
               "These profiles, as paths or objects, correct the cost models.", none, read_calibration,
               write_calibration),
      Key<Cluster>("assumed", assumptions_schema(), "Every result lists these guesses about the cluster.", none));
  return keys;
}

}  // namespace

Cluster read_cluster(const Field& field) {
  Cluster cluster;
  cluster_keys().read(field, cluster);
  cluster.assumed = read_assumptions(field);
  if (!field.object_at("network").has("kind")) {
    assume(cluster.assumed, "network.kind",
           R"(the network is InfiniBand; give "network" a "kind", such as "ethernet" or "roce", if it is not)");
  }
  apply_calibration(cluster);
  // A profile may change the idle power, so this check comes after it.
  if (cluster.power_budget && *cluster.power_budget <= cluster.idle_power()) {
    field.fail_at("power_budget",
                  fmt::format("the GPUs draw {} when idle; set a budget above that", to_text(cluster.idle_power())));
  }
  return cluster;
}

Json write_cluster(const Cluster& cluster) {
  Json json = cluster_keys().write(cluster);
  write_assumptions(json, cluster.assumed);
  return json;
}

Schema cluster_schema() { return cluster_keys().schema(); }

}  // namespace gputwin::inline hardware
