#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/assumption.hpp"
#include "hardware/gpu.hpp"
#include "hardware/profile.hpp"

namespace gputwin::inline hardware {

/// A GPU's position in cluster order: by group, then node, then slot.
using GpuId = int;

enum class NetworkKind : std::uint8_t { infiniband, roce, efa, slingshot, ethernet };
inline constexpr auto network_kind_names =
    std::to_array<std::string_view>({"infiniband", "roce", "efa", "slingshot", "ethernet"});
constexpr const auto& names_of(NetworkKind /*kind*/) { return network_kind_names; }

enum class MigStrategy : std::uint8_t { single, mixed };
inline constexpr auto mig_strategy_names = std::to_array<std::string_view>({"single", "mixed"});
constexpr const auto& names_of(MigStrategy /*kind*/) { return mig_strategy_names; }

/// How the cards of a node are cut up. Each slice is then a slot of the node, with a GPU type of its own.
struct MigSetup {
  struct Card {
    /// A position in `Cluster::gpu_types`.
    int type = 0;
    /// The profiles of its slices; nothing while MIG is off.
    std::optional<std::vector<std::string>> slices;
  };
  struct Slot {
    int card = 0;
    /// A card that may be cut anew also has slots for the slices that it might get.
    bool present = true;
  };

  MigStrategy strategy = MigStrategy::mixed;
  /// The time that cutting a card anew takes. Without it the layout is fixed.
  std::optional<Seconds> reconfigure;
  std::vector<Card> cards;
  std::vector<Slot> slots;
};

/// A GPU type that is a slice of a card.
struct SliceKind {
  std::string profile;
  /// As Kubernetes names it.
  std::string resource;
  int card_type = 0;
  /// Its parts of the card.
  double compute = 1;
  double memory = 1;
};

/// Like nodes, named `name`-0, `name`-1 and so on.
struct NodeGroup {
  static constexpr Bandwidth assumed_nic_bandwidth = gigabytes_per_second(12.5);

  std::string name;
  int count = 1;
  /// Per slot, a position in `Cluster::gpu_types`.
  std::vector<int> slots;
  Interconnect interconnect = Interconnect::pcie;
  std::optional<Bandwidth> interconnect_bandwidth;
  /// Neighbouring slots that share one PCIe link to the host.
  int gpus_per_host_link = 1;
  int nics = 1;
  std::optional<Bandwidth> nic_bandwidth;
  /// Without it, reading samples takes no time.
  std::optional<Bandwidth> storage_bandwidth;
  /// The part by which each further job that reads from it makes all reading take longer.
  double storage_interference = 0;
  std::optional<int> cpus;
  std::optional<Bytes> memory;
  /// Of each GPU.
  std::optional<Watts> power_limit;
  Watts host_power;
  std::optional<double> price_per_hour;
  std::optional<double> purchase_price;
  std::vector<std::string> partitions;
  std::vector<std::string> hosts;
  std::optional<MigSetup> mig;
  /// Of the part of a job that runs on CPUs.
  double cpu_speed = 1;
  /// What its software, such as a hypervisor, adds to each message to a remote GPU.
  Seconds host_latency;
  Assumptions assumed;

  /// A host has lanes for about four cards; more sit in pairs behind switches.
  static constexpr int usual_gpus_per_host_link(int gpus) { return gpus > 4 ? 2 : 1; }

  [[nodiscard]] int gpus() const { return static_cast<int>(slots.size()); }
  /// Without MIG, cards and slots are the same.
  [[nodiscard]] int cards() const { return mig ? static_cast<int>(mig->cards.size()) : gpus(); }
  [[nodiscard]] int card_of(int slot) const { return mig ? mig->slots[slot].card : slot; }
  [[nodiscard]] int card_type(int card) const { return mig ? mig->cards[card].type : slots[card]; }
  [[nodiscard]] Bandwidth nic_rate() const { return nic_bandwidth.value_or(assumed_nic_bandwidth); }
};

/// A limit on the traffic between two node groups.
struct GroupLink {
  std::array<int, 2> groups{};
  Bandwidth bandwidth;
  Seconds latency;
  /// One pipe for all the nodes, or else this rate for each.
  bool shared = true;
  NetworkKind kind = NetworkKind::infiniband;
};

struct Network {
  NetworkKind kind = NetworkKind::infiniband;
  std::optional<int> nodes_per_leaf;
  double oversubscription = 1;
  /// Each NIC position has leaf switches of its own.
  bool rail_optimized = true;
  std::vector<GroupLink> links;
  std::array<NetworkConstants, network_kind_names.size()> constants{};

  [[nodiscard]] const NetworkConstants& constants_for(NetworkKind of) const {
    return constants.at(static_cast<std::size_t>(of));
  }
};

struct Variability {
  double spread = 0;
  /// By job class, the slowdown of every GPU.
  std::map<std::string, std::vector<double>> slowdowns;
  /// By job class, a spread of its own, or measured slowdowns from which each GPU draws one.
  std::map<std::string, double> spreads;
  std::map<std::string, std::vector<double>> profiles;
  /// Each GPU wanders about its lasting slowdown by this standard deviation, and forgets where it was in `drift_time`.
  double drift = 0;
  Seconds drift_time = hours(7 * 24);

  /// In lower case and in order.
  [[nodiscard]] std::vector<std::string> classes() const;
};

struct Failures {
  Seconds gpu_mtbf = Seconds::unlimited();
  Seconds repair;
  Seconds node_mtbf = Seconds::unlimited();
};

struct GpuPlace {
  int group = 0;
  /// Counted over the whole cluster.
  int node = 0;
  int slot = 0;
  int type = 0;
};

struct NodePlace {
  int group = 0;
  int index_in_group = 0;
  GpuId first_gpu = 0;
};

/// The nodes in use draw and cost this much, whatever their GPUs do. A price is absent if any node lacks it.
struct StandingCosts {
  int nodes = 0;
  Watts host_power;
  Watts idle_gpu_power;
  std::optional<double> price_per_hour = 0;
  std::optional<double> purchase_price = 0;

  [[nodiscard]] Watts power() const { return host_power + idle_gpu_power; }
  [[nodiscard]] std::optional<double> cost_of(Seconds time) const {
    return price_per_hour ? std::optional(*price_per_hour * (time / hours(1))) : std::nullopt;
  }
};

struct Cluster {
  std::vector<GpuType> gpu_types;
  /// By position in `gpu_types`.
  std::map<int, SliceKind> slice_kinds;
  std::vector<NodeGroup> groups;
  Network network;
  Variability variability;
  std::optional<Failures> failures;
  std::optional<Watts> power_budget;
  std::vector<Profile> calibration;
  /// A guess about one node group is in that group.
  Assumptions assumed;
  /// Kept in step with `groups` by `add_group`.
  std::vector<NodePlace> nodes;
  std::vector<GpuPlace> gpus;

  void add_group(NodeGroup group);
  [[nodiscard]] int gpu_count() const { return static_cast<int>(gpus.size()); }
  [[nodiscard]] const GpuType& type_of(GpuId gpu) const { return gpu_types[gpus[gpu].type]; }
  [[nodiscard]] const NodeGroup& group_of(GpuId gpu) const { return groups[gpus[gpu].group]; }
  /// Null for a whole GPU.
  [[nodiscard]] const SliceKind* slice_kind(int type) const;
  /// The part of a card that the GPU is.
  [[nodiscard]] double size_of(GpuId gpu) const;
  /// The slots of the GPU's card, itself included.
  [[nodiscard]] std::vector<GpuId> on_card_of(GpuId gpu) const;
  /// Of all the cards.
  [[nodiscard]] Watts idle_power() const;
  [[nodiscard]] int nodes_holding(const std::vector<GpuId>& listed) const;
  [[nodiscard]] StandingCosts standing_costs(const std::vector<GpuId>& used) const;
  [[nodiscard]] std::string node_name(int node) const;
  /// Such as `fast-0:3`.
  [[nodiscard]] std::string gpu_name(GpuId gpu) const;
  /// The GPUs in order, with runs joined: `fast-0:0-7`.
  [[nodiscard]] std::vector<std::string> gpu_ranges(const std::vector<GpuId>& listed) const;
  /// Every GPU's lasting slowdown for a class of job (1 is nominal): listed, or drawn from the seed.
  [[nodiscard]] std::vector<double> slowdowns(const std::string& job_class, std::uint64_t seed) const;
};

}  // namespace gputwin::inline hardware
