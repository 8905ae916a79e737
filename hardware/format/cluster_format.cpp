#include "hardware/format/cluster_format.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/io/assumption_format.hpp"
#include "base/io/keys.hpp"
#include "base/io/quantity_text.hpp"
#include "base/limits.hpp"
#include "hardware/catalogue/calibration.hpp"
#include "hardware/catalogue/profile_format.hpp"
#include "hardware/format/node_format.hpp"
#include "hardware/format/node_list_format.hpp"
#include "hardware/format/variability_format.hpp"

namespace gputwin::inline hardware {
namespace {

GroupLink read_link(const Field& field, const Cluster& cluster) {
  field.allow({"between", "bandwidth", "latency", "shared", "kind"});
  const Field between = field["between"];
  const auto ends = between.items();
  if (ends.size() != 2) between.fail("name two node groups");
  std::vector<std::string_view> names;
  names.reserve(cluster.groups.size());
  for (const NodeGroup& group : cluster.groups) names.emplace_back(group.name);
  const auto group_at = [&](const Field& end) {
    const auto found = std::ranges::find(names, end.text());
    if (found == names.end()) end.fail("no node group has this name; " + suggest(end.text(), names));
    return static_cast<int>(found - names.begin());
  };
  GroupLink link{.groups = {group_at(ends[0]), group_at(ends[1])},
                 .bandwidth = field["bandwidth"].quantity<Bandwidth>(),
                 .kind = cluster.network.kind};
  if (link.groups[0] == link.groups[1]) between.fail("name two different groups; nic_bandwidth limits one group");
  for (const GroupLink& other : cluster.network.links) {
    if (std::ranges::is_permutation(other.groups, link.groups)) between.fail("these groups have two links; keep one");
  }
  if (const auto latency = field.find("latency")) link.latency = latency->quantity_or_zero<Seconds>();
  field.read("shared", link.shared);
  field.read("kind", link.kind);
  return link;
}

void read_network(const Field& field, Cluster& cluster) {
  field.allow({"kind", "nodes_per_leaf", "oversubscription", "rail_optimized", "links"});
  Network& network = cluster.network;
  field.read("kind", network.kind);
  field.read("rail_optimized", network.rail_optimized);
  if (const auto nodes = field.find("nodes_per_leaf")) network.nodes_per_leaf = nodes->integer(1, limits::gpus);
  if (const auto ratio = field.find("oversubscription")) network.oversubscription = ratio->number(1, 1e4);
  if (network.oversubscription > 1 && !network.nodes_per_leaf) {
    field.fail_at("nodes_per_leaf", "an oversubscribed fabric needs this; say how many nodes share a leaf switch");
  }
  if (const auto links = field.find("links")) {
    for (const Field& link : links->items()) network.links.push_back(read_link(link, cluster));
  }
}

void read_calibration(const Field& field, Cluster& cluster) {
  std::vector<std::string> names;
  names.reserve(cluster.gpu_types.size());
  for (const GpuType& gpu : cluster.gpu_types) names.push_back(gpu.name);
  for (const Field& item : field.one_or_many()) {
    Profile profile = read_user_profile(item.is_text() ? Field::of_file(item.path()) : item, names);
    if (item.is_text()) profile.name = item.path().filename().string();
    if (profile.name.empty()) profile.name = fmt::format("calibration.{}", cluster.calibration.size());
    cluster.calibration.push_back(std::move(profile));
  }
}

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
  return takes::object(keys, check_failures);
}

Watts read_power_budget(const Field& field, const Cluster& cluster) {
  const Watts idle = cluster.idle_power();
  const auto budget = field.quantity<Watts>();
  if (budget <= idle) field.fail(fmt::format("the GPUs draw {} when idle; set a budget above that", to_text(idle)));
  return budget;
}

Json write_network(const Cluster& cluster) {
  const Network& network = cluster.network;
  Json json = Json::object({{"kind", name_of(network.kind)},
                            {"rail_optimized", network.rail_optimized},
                            {"oversubscription", network.oversubscription}});
  if (network.nodes_per_leaf) json.set("nodes_per_leaf", network.nodes_per_leaf);
  Json links = Json::array();
  for (const GroupLink& link : network.links) {
    const std::vector between{cluster.groups[link.groups[0]].name, cluster.groups[link.groups[1]].name};
    links.push(Json::object({{"between", between},
                             {"bandwidth", exact_text(link.bandwidth)},
                             {"latency", exact_text(link.latency)},
                             {"shared", link.shared},
                             {"kind", name_of(link.kind)}}));
  }
  return json.set("links", std::move(links));
}

}  // namespace

Cluster read_cluster(const Field& field) {
  field.allow({"nodes", "network", "variability", "failures", "power_budget", "calibration", "assumed"});
  Cluster cluster{.assumed = read_assumptions(field)};
  if (const Field nodes = field["nodes"]; nodes.is_text()) {
    read_node_list(nodes, cluster);
  } else {
    const auto groups = nodes.items();
    if (groups.size() > limits::node_groups) {
      nodes.fail(
          fmt::format(R"(a cluster may have {} node groups; join like nodes with "count")", limits::node_groups));
    }
    for (const Field& group : groups) read_node_group(group, cluster);
  }
  if (cluster.gpus.empty()) field.fail_at("nodes", "the cluster has no GPU; add a node group that has some");
  if (const auto network = field.find("network")) read_network(*network, cluster);
  if (!field.object_at("network").has("kind")) {
    assume(cluster.assumed, "network.kind",
           R"(the network is InfiniBand; give "network" a "kind", such as "ethernet" or "roce", if it is not)");
  }
  if (const auto calibration = field.find("calibration")) read_calibration(*calibration, cluster);
  apply_calibration(cluster);
  if (const auto given = field.find("variability")) cluster.variability = read_variability(*given, cluster.gpu_count());
  if (const auto failures = field.find("failures")) cluster.failures = failures_value().read(*failures);
  if (const auto budget = field.find("power_budget")) cluster.power_budget = read_power_budget(*budget, cluster);
  return cluster;
}

Json write_cluster(const Cluster& cluster) {
  Json nodes = Json::array();
  for (const NodeGroup& group : cluster.groups) nodes.push(write_node_group(group, cluster));
  Json json = Json::object(
      {{"nodes", nodes}, {"network", write_network(cluster)}, {"variability", write_variability(cluster.variability)}});
  if (cluster.failures) json.set("failures", failures_value().write(*cluster.failures));
  if (cluster.power_budget) json.set("power_budget", exact_text(*cluster.power_budget));
  Json profiles = Json::array();
  for (const Profile& profile : cluster.calibration) profiles.push(write_profile(profile));
  json.set("calibration", std::move(profiles));
  write_assumptions(json, cluster.assumed);
  return json;
}

Schema cluster_schema() { return schemas::literal(Json::object()); }

}  // namespace gputwin::inline hardware
