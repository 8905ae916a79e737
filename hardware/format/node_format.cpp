#include "hardware/format/node_format.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/io/assumption_format.hpp"
#include "base/io/quantity_text.hpp"
#include "base/io/ranges.hpp"
#include "base/limits.hpp"
#include "hardware/catalogue/catalogue.hpp"
#include "hardware/catalogue/gpu_format.hpp"
#include "hardware/format/mig_format.hpp"
#include "hardware/mig.hpp"

namespace gputwin::inline hardware {
namespace {

constexpr double highest_price = 1e12;

int add_gpu_type(const Field& field, Cluster& cluster) {
  GpuType gpu = read_gpu(field);
  const auto same_name = std::ranges::find(cluster.gpu_types, gpu.name, &GpuType::name);
  const auto index = static_cast<int>(same_name - cluster.gpu_types.begin());
  if (same_name == cluster.gpu_types.end()) {
    cluster.gpu_types.push_back(std::move(gpu));
  } else if (write_gpu(*same_name).compact() != write_gpu(gpu).compact()) {
    field.fail(fmt::format(R"(another GPU is also called "{}"; give this one its own "name")", printable(gpu.name)));
  }
  return index;
}

std::optional<Field> find_preset(const Field& field) {
  const auto name = field.find("preset");
  if (!name) return std::nullopt;
  std::vector<std::string> names;
  for (const Field& preset : catalogue::node_presets()) names.push_back(preset["name"].text());
  return catalogue::node_presets()[name->position_in(std::vector<std::string_view>(names.begin(), names.end()))];
}

std::vector<int> read_slots(const Field& field, const std::optional<Field>& preset, Cluster& cluster) {
  int count = 1;
  if (preset) preset->read("gpus", count, 0, limits::gpus_per_node);
  field.read("gpus", count, 0, limits::gpus_per_node);
  const auto gpu = preset && !field.has("gpu") ? preset->find("gpu") : field.find("gpu");
  std::vector<int> slots;
  if (gpu && gpu->is_list()) {
    const auto listed = gpu->items();
    if (listed.size() > limits::gpus_per_node) gpu->fail(fmt::format("list at most {} GPUs", limits::gpus_per_node));
    for (const Field& slot : listed) slots.push_back(add_gpu_type(slot, cluster));
    if (field.has("gpus") && count != std::ssize(slots)) {
      field.fail_at("gpus", fmt::format("\"gpu\" lists {} GPUs; remove this key, or make them agree", slots.size()));
    }
  } else if (gpu) {
    slots.assign(count, add_gpu_type(*gpu, cluster));
  } else if (count > 0) {
    field.fail_at("gpu", R"(name a GPU (see `gputwin list gpus`) or a "preset", or set "gpus" to 0)");
  }
  return slots;
}

/// The keys that a preset may give too.
void read_hardware(const Field& field, NodeGroup& group) {
  field.read("nics", group.nics, 1, limits::gpus_per_node);
  field.read("nic_bandwidth", group.nic_bandwidth);
  field.read("storage_bandwidth", group.storage_bandwidth);
  field.read("memory", group.memory);
  if (const auto host = field.find("host_power")) group.host_power = host->quantity_or_zero<Watts>();
  if (const auto cpus = field.find("cpus")) group.cpus = cpus->integer(1, 1 << 20);
}

void read_interconnect(const Field& field, const std::optional<Field>& preset, const Cluster& cluster,
                       NodeGroup& group) {
  const bool alike = std::ranges::adjacent_find(group.slots, std::not_equal_to()) == group.slots.end();
  if (alike && !group.slots.empty()) group.interconnect = cluster.gpu_types[group.slots[0]].usual_interconnect;
  if (preset && !field.has("gpu")) preset->read("interconnect", group.interconnect);
  field.read("interconnect", group.interconnect);
  field.read("interconnect_bandwidth", group.interconnect_bandwidth);
  for (const int slot : group.slots) {
    const GpuType& gpu = cluster.gpu_types[slot];
    if (group.interconnect != Interconnect::pcie && !group.interconnect_bandwidth && !gpu.link_bandwidth.positive()) {
      field.fail_at("interconnect",
                    fmt::format(R"(the {} has no NVLink; use "pcie", or give "interconnect_bandwidth")", gpu.name));
    }
  }
  group.gpus_per_host_link = NodeGroup::usual_gpus_per_host_link(group.gpus());
  field.read("gpus_per_host_link", group.gpus_per_host_link, 1, limits::gpus_per_node);
}

void read_power(const Field& field, const Cluster& cluster, NodeGroup& group) {
  field.read("power_limit", group.power_limit);
  for (const int slot : group.slots) {
    const GpuType& gpu = cluster.gpu_types[slot];
    if (group.power_limit && *group.power_limit <= gpu.idle_power) {
      field.fail_at("power_limit", fmt::format("the {} draws {} when idle; set a limit above that, for one GPU",
                                               gpu.name, to_text(gpu.idle_power)));
    }
  }
}

std::string read_name(const Field& field, const Cluster& cluster) {
  std::string name = cluster.groups.empty() ? "node" : fmt::format("node{}", cluster.groups.size());
  field.read("name", name);
  if (name.empty() || name.find(':') != std::string::npos || printable(name, name.size()) != name) {
    field.fail_at("name", "give a name that is not empty and has no colon or control character");
  }
  if (std::ranges::find(cluster.groups, name, &NodeGroup::name) != cluster.groups.end()) {
    field.fail_at("name", "another node group has this name; rename one");
  }
  return name;
}

void read_count_and_hosts(const Field& field, const Cluster& cluster, NodeGroup& group) {
  if (const auto hosts = field.find("hosts")) {
    for (const Field& list : hosts->one_or_many()) {
      const auto names = expand_hosts(list.text(), limits::gpus - group.hosts.size());
      if (!names) {
        list.fail(fmt::format(R"(this is not a list of hosts, or has over {}; write it like "g[001-004],g010")",
                              limits::gpus));
      }
      group.hosts.insert(group.hosts.end(), names->begin(), names->end());
    }
    group.count = static_cast<int>(group.hosts.size());
  }
  field.read("count", group.count, 0, limits::gpus);
  if (field.has("hosts") && group.count != std::ssize(group.hosts)) {
    field.fail_at("count",
                  fmt::format("\"hosts\" names {} nodes; remove one key, or make them agree", group.hosts.size()));
  }
  if (std::int64_t{group.count} * group.gpus() + cluster.gpu_count() > limits::gpus ||
      group.count + std::ssize(cluster.nodes) > limits::gpus) {
    field.fail_at("count", fmt::format("a cluster may have {} GPUs and as many nodes; use fewer", limits::gpus));
  }
}

/// A default that stands for a fact of the hardware is a guess.
void read_guesses(const Field& field, const std::optional<Field>& preset, NodeGroup& group) {
  group.assumed = read_assumptions(field);
  const auto guess = [&](std::string_view key, const std::string& what) {
    if (field.has(key) || (preset && preset->has(key))) return;
    assume(group.assumed, key, fmt::format(R"({}; give "{}")", what, key));
  };
  if (group.gpus() > 1) {
    guess("interconnect", fmt::format("the GPUs of a node are joined by {}", name_of(group.interconnect)));
    guess("nics", fmt::format("the {} GPUs of a node share one NIC", group.gpus()));
  }
  guess("nic_bandwidth", fmt::format("a NIC carries {:g}Gb/s", NodeGroup::assumed_nic_bandwidth.value() * 8e-9));
  guess("storage_bandwidth", "reading samples takes no time");
  guess("host_power", "the hosts draw no power, so the energy is that of the GPUs alone");
}

/// Last of all, as it turns the group's slots from cards into slices.
void read_sharing(const Field& field, Cluster& cluster, NodeGroup& group) {
  if (const auto speed = field.find("cpu_speed")) group.cpu_speed = speed->number(1e-3, 1e3);
  if (const auto latency = field.find("host_latency")) group.host_latency = latency->quantity_or_zero<Seconds>();
  if (const auto part = field.find("storage_interference")) group.storage_interference = part->number(0, 10);
  const auto mig = field.find("mig");
  if (!mig) return;
  cut_cards(read_mig(*mig, group, cluster), group, cluster);
  if (std::int64_t{group.count} * group.gpus() + cluster.gpu_count() > limits::gpus) {
    mig->fail(fmt::format("a cluster may have {} GPUs and slices; use fewer nodes", limits::gpus));
  }
}

template <class Q>
void set_if_given(Json& json, std::string_view key, const std::optional<Q>& quantity) {
  if (quantity) json.set(key, exact_text(*quantity));
}

}  // namespace

void read_node_group(const Field& field, Cluster& cluster) {
  field.allow({"name",
               "count",
               "preset",
               "gpu",
               "gpus",
               "interconnect",
               "interconnect_bandwidth",
               "gpus_per_host_link",
               "nics",
               "nic_bandwidth",
               "storage_bandwidth",
               "cpus",
               "memory",
               "power_limit",
               "host_power",
               "price_per_hour",
               "purchase_price",
               "partitions",
               "hosts",
               "mig",
               "cpu_speed",
               "host_latency",
               "storage_interference",
               "assumed"});
  const auto preset = find_preset(field);
  NodeGroup group{.name = read_name(field, cluster), .slots = read_slots(field, preset, cluster)};
  read_count_and_hosts(field, cluster, group);
  if (preset) read_hardware(*preset, group);
  read_hardware(field, group);
  read_interconnect(field, preset, cluster, group);
  read_power(field, cluster, group);
  if (const auto price = field.find("price_per_hour")) group.price_per_hour = price->number(0, highest_price);
  if (const auto price = field.find("purchase_price")) group.purchase_price = price->number(0, highest_price);
  if (const auto partitions = field.find("partitions")) {
    for (const Field& partition : partitions->one_or_many()) group.partitions.push_back(partition.text());
  }
  read_guesses(field, preset, group);
  read_sharing(field, cluster, group);
  cluster.add_group(std::move(group));
}

Json write_node_group(const NodeGroup& group, const Cluster& cluster) {
  Json json = Json::object({{"name", group.name}, {"count", group.count}});
  std::vector<Json> slots;
  bool alike = true;
  for (int card = 0; card < group.cards(); ++card) {
    slots.push_back(write_gpu(cluster.gpu_types[group.card_type(card)]));
    alike = alike && group.card_type(card) == group.card_type(0);
  }
  if (!slots.empty()) json.set("gpu", alike ? slots.front() : Json(slots));
  json.set("gpus", group.cards()).set("interconnect", name_of(group.interconnect));
  set_if_given(json, "interconnect_bandwidth", group.interconnect_bandwidth);
  json.set("gpus_per_host_link", group.gpus_per_host_link).set("nics", group.nics);
  set_if_given(json, "nic_bandwidth", group.nic_bandwidth);
  set_if_given(json, "storage_bandwidth", group.storage_bandwidth);
  set_if_given(json, "memory", group.memory);
  set_if_given(json, "power_limit", group.power_limit);
  json.set("host_power", exact_text(group.host_power));
  if (group.cpus) json.set("cpus", group.cpus);
  if (group.price_per_hour) json.set("price_per_hour", group.price_per_hour);
  if (group.purchase_price) json.set("purchase_price", group.purchase_price);
  if (!group.partitions.empty()) json.set("partitions", group.partitions);
  if (!group.hosts.empty()) json.set("hosts", group.hosts);
  if (group.cpu_speed != 1) json.set("cpu_speed", group.cpu_speed);
  if (group.host_latency.positive()) json.set("host_latency", exact_text(group.host_latency));
  if (group.storage_interference > 0) json.set("storage_interference", group.storage_interference);
  if (group.mig) json.set("mig", write_mig(*group.mig));
  write_assumptions(json, group.assumed);
  return json;
}

}  // namespace gputwin::inline hardware
