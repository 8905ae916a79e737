#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "workloads/training/checkpoint.hpp"

namespace gputwin::inline workloads {

/// The weights of Slurm's multifactor priority.
struct PriorityWeights {
  double age = 0;
  double fair_share = 0;
  Seconds max_age = hours(7 * 24);
  Seconds half_life = hours(7 * 24);
  /// By account or user. The others have one share each.
  std::map<std::string, double> shares;
};

struct Profiling {
  Seconds interval = Seconds::unlimited();
  Seconds duration;
  /// The standard deviation of a measurement's relative error.
  double noise = 0;
};

enum class PowerPolicy : std::uint8_t { equal, balanced };
inline constexpr auto power_policy_names = std::to_array<std::string_view>({"equal", "balanced"});
constexpr const auto& names_of(PowerPolicy /*kind*/) { return power_policy_names; }

enum class RemoteGpus : std::uint8_t { off, exclusive, shared };
inline constexpr auto remote_gpus_names = std::to_array<std::string_view>({"off", "exclusive", "shared"});
constexpr const auto& names_of(RemoteGpus /*kind*/) { return remote_gpus_names; }

enum class SwitchMethod : std::uint8_t { unicast, broadcast, automatic };
inline constexpr auto switch_method_names = std::to_array<std::string_view>({"unicast", "broadcast", "auto"});
constexpr const auto& names_of(SwitchMethod /*kind*/) { return switch_method_names; }

/// docs/sharing.md says where each default comes from.
struct Gang {
  Seconds slice{0.5};
  SwitchMethod method = SwitchMethod::broadcast;
  /// The chance that a node misses a broadcast.
  double loss = 0;
  /// How many batch jobs may take turns on a GPU.
  int slots = 4;
  /// To send one node its order; how far apart nodes obey a broadcast; to swap the jobs on a node.
  Seconds message_time{6.7e-3};
  Seconds jitter{1e-3};
  Seconds switch_cost;
  /// How long `auto` watches a method before it judges.
  Seconds watch{60};
};

struct Scheduler {
  std::string policy = "fifo";
  std::string placement = "packed";
  std::optional<Seconds> round;
  bool sticky = true;
  bool heterogeneity_aware = true;
  bool mix_gpu_types = true;
  bool enforce_time_limits = false;
  Seconds start_cost;
  Seconds preemption_cost;
  Seconds migration_cost;
  double cross_node_penalty = 1;
  PriorityWeights priority;
  /// For the jobs that have none of their own.
  std::optional<Checkpoint> checkpoint;
  Profiling profiling;
  PowerPolicy power = PowerPolicy::equal;

  /// Tiresias: the GPU time at which a job moves down a queue, and the wait over its run time that brings it back.
  std::vector<Seconds> thresholds{hours(16)};
  std::optional<double> promote_after;
  /// Gavel: the least time between two allocations.
  Seconds reallocation_interval;
  /// Sia: the power of goodput in the objective, and the price of leaving a job out.
  double fairness_power = -0.5;
  double queue_penalty = 1.1;
  /// Adaptive allocation: the mini-batches that are timed on each kind of processor.
  int probe_steps = 10;
  RemoteGpus remote_gpus = RemoteGpus::off;
  Gang gang;
  /// Whether the scenario gives any of the three costs of a start; otherwise their being zero is a guess.
  bool states_start_costs = false;
};

}  // namespace gputwin::inline workloads
