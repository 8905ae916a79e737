#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hardware/collective.hpp"

namespace gputwin::inline workloads {

// A recorded run, whatever wrote it: for each rank, operations and what each had to wait for.

enum class TracedKind : std::uint8_t { host, arithmetic, memory, host_copy, transfer };
inline constexpr auto traced_kind_names =
    std::to_array<std::string_view>({"host", "arithmetic", "memory", "host copy", "transfer"});
constexpr const auto& names_of(TracedKind /*kind*/) { return traced_kind_names; }

struct ProcessGroup {
  std::string name;
  /// Empty for all of them. Of a send or a receive: the sender and the receiver.
  std::vector<int> ranks;

  auto operator<=>(const ProcessGroup&) const = default;
};

struct TracedTransfer {
  /// Nothing for one that we have no model of, or whose peer the trace does not name.
  std::optional<CollectiveOp> op;
  /// What this rank puts in, where the trace says.
  std::optional<Bytes> input;
  /// A position in `RankTrace::groups`; nothing where the other ranks cannot be told.
  std::optional<int> group;
  /// Of a send: it needs no receive to be posted.
  bool buffered = false;
  /// Its kernel reaches only the GPUs of its own node.
  bool within_node = false;
};

struct TracedOp {
  /// It may begin `delay` after the end of `op`.
  struct Link {
    static constexpr int trace_start = -1;

    int op = trace_start;
    Seconds delay;
  };

  std::string name;
  TracedKind kind = TracedKind::host;
  /// Of arithmetic.
  Precision precision = Precision::fp32;
  /// A position in `RankTrace::lanes`.
  int lane = 0;
  /// As recorded; `start` only in a trace that has a clock.
  Seconds start;
  Seconds duration;
  std::vector<Link> after;
  TracedTransfer transfer;
};

struct RankTrace {
  /// The steps that a profiler marked.
  struct Clock {
    /// When they began, by the clock of the rank's host.
    Seconds origin;
    Seconds length;
    /// 0 where none is marked, and the whole trace counts as one.
    int steps = 0;
  };

  std::string file;
  int rank = 0;
  /// These are 0 or empty where the trace does not say.
  int world = 0;
  std::string gpu;
  Bytes gpu_memory;
  int gpus_per_node = 0;
  std::optional<Clock> clock;
  std::vector<std::string> lanes;
  std::vector<ProcessGroup> groups;
  /// Transfers are in the order in which the rank issued them.
  std::vector<TracedOp> ops;
  std::vector<std::string> warnings;
  /// These sentences say what the reader had to guess.
  std::vector<std::string> assumed;
};

/// The workload that re-times a recorded run on the scenario's cluster.
struct TraceReplay {
  std::filesystem::path trace;
  /// They take the cluster's GPUs in order.
  int ranks = 1;
  std::optional<Cluster> recorded_on;
  /// A collective that has untraced ranks keeps the time that the model does not explain on the recorded cluster.
  bool keep_waits = true;
  /// In order of rank. The readers lie above core, so this is filled in after the scenario has been read.
  std::shared_ptr<const std::vector<RankTrace>> traces;
};

std::vector<GpuId> gpus_in_use(const TraceReplay& replay, const Cluster& cluster);
std::vector<std::string> warnings_about(const TraceReplay& replay, const Cluster& cluster);
std::vector<std::string> assumptions_of(const TraceReplay& replay, const Cluster& cluster);

/// What the chain of operations that sets the step time consists of.
enum class ReplayPart : std::uint8_t {
  scaled_kernels,
  modelled_transfers,
  kept_kernels,
  kept_transfers,
  kept_waits,
  host
};
inline constexpr auto replay_part_names = std::to_array<std::string_view>(
    {"scaled_kernels", "modelled_transfers", "kept_kernels", "kept_transfers", "kept_waits", "host"});
constexpr const auto& names_of(ReplayPart /*kind*/) { return replay_part_names; }

struct ReplayResult {
  struct Rank {
    int rank = 0;
    /// The rank whose trace it plays.
    int traced_rank = 0;
    std::string gpu;
    std::string gpu_type;
    Seconds step_time;
    std::optional<Seconds> measured_step_time;
  };

  /// Of the slowest rank.
  Seconds step_time;
  std::optional<Seconds> measured_step_time;
  int steps = 1;
  int ranks = 1;
  int recorded_ranks = 1;
  int traced_ranks = 1;
  /// Empty if unknown.
  std::string recorded_gpu;
  /// They add up to the step.
  std::array<Seconds, replay_part_names.size()> parts{};
  /// Of the traced ranks, over all the steps.
  std::int64_t modelled_transfers = 0;
  std::int64_t kept_transfers = 0;
  std::vector<Rank> by_rank;

  [[nodiscard]] Seconds& part(ReplayPart of) { return parts.at(static_cast<std::size_t>(of)); }
  [[nodiscard]] Seconds part(ReplayPart of) const { return parts.at(static_cast<std::size_t>(of)); }
  [[nodiscard]] double retimed_share() const {
    return step_time.positive() ? (part(ReplayPart::scaled_kernels) + part(ReplayPart::modelled_transfers)) / step_time
                                : 0;
  }
};

}  // namespace gputwin::inline workloads
