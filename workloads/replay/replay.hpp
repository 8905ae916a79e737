#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "hardware/collective.hpp"
#include "workloads/uncertainty.hpp"

namespace gputwin::inline workloads {

// These types hold a recorded run, whatever wrote it: each rank's operations, and what each had to wait for.

enum class TracedKind : std::uint8_t { host, arithmetic, memory, host_copy, transfer };
inline constexpr auto traced_kind_names =
    std::to_array<std::string_view>({"host", "arithmetic", "memory", "host copy", "transfer"});
constexpr const auto& names_of(TracedKind /*kind*/) { return traced_kind_names; }

struct ProcessGroup {
  std::string name;
  /// An empty list stands for all ranks. A send or a receive lists the sender and then the receiver.
  std::vector<int> ranks;

  auto operator<=>(const ProcessGroup&) const = default;
};

struct TracedTransfer {
  /// This is absent where the operation has no model, or the trace does not name its peer.
  std::optional<CollectiveOp> op;
  /// This rank puts in so many bytes, where the trace says.
  std::optional<Bytes> input;
  /// This is a position in `RankTrace::groups`. It is absent where the other ranks are unknown.
  std::optional<int> group;
  /// A buffered send does not wait for its receive to be posted.
  bool buffered = false;
  /// Its kernel reaches only the GPUs of its own node.
  bool within_node = false;
};

struct TracedOp {
  /// An operation may begin `delay` after the end of `op`.
  struct Link {
    static constexpr int trace_start = -1;

    int op = trace_start;
    Seconds delay;
  };

  std::string name;
  TracedKind kind = TracedKind::host;
  /// Only arithmetic has a precision.
  Precision precision = Precision::fp32;
  /// This is a position in `RankTrace::lanes`.
  int lane = 0;
  /// These are the recorded times. Only a trace with a clock has starts.
  Seconds start;
  Seconds duration;
  std::vector<Link> after;
  TracedTransfer transfer;
};

struct RankTrace {
  /// This describes the steps that a profiler marked.
  struct Clock {
    /// The steps began at this time, by the clock of the rank's host.
    Seconds origin;
    Seconds length;
    /// Where no step is marked this is 0, and the whole trace counts as one.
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

/// This workload re-times a recorded run on the scenario's cluster.
struct TraceReplay {
  std::filesystem::path trace;
  /// The ranks take the cluster's GPUs in order.
  int ranks = 1;
  std::optional<Cluster> recorded_on;
  /// A collective that has untraced ranks keeps the time that the model does not explain on the recorded cluster.
  bool keep_waits = true;
  /// The traces are in order of rank. Their readers lie above this folder, so the scenario's reader fills them in.
  std::shared_ptr<const std::vector<RankTrace>> traces;
};

std::vector<GpuId> gpus_in_use(const TraceReplay& replay, const Cluster& cluster);
std::vector<std::string> warnings_about(const TraceReplay& replay, const Cluster& cluster);
std::vector<std::string> assumptions_of(const TraceReplay& replay, const Cluster& cluster);

/// The chain of operations that sets the step time consists of these parts.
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

struct ReplayResult {
  struct Rank {
    int rank = 0;
    /// It plays the trace of this rank.
    int traced_rank = 0;
    std::string gpu;
    std::string gpu_type;
    Seconds step_time;
    std::optional<Seconds> measured_step_time;
  };

  /// The slowest rank sets the step time.
  Seconds step_time;
  std::optional<Seconds> measured_step_time;
  int steps = 1;
  int ranks = 1;
  int recorded_ranks = 1;
  int traced_ranks = 1;
  /// The name is empty where it is unknown.
  std::string recorded_gpu;
  /// The parts add up to the step.
  std::array<Seconds, replay_part_names.size()> parts{};
  /// These count the transfers of the traced ranks over all the steps.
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

/// Leaves the traces unread.
TraceReplay read_replay(const Field& field, const Cluster& cluster);
/// The traces are named by their whole path, and not taken in.
Json write_replay(const TraceReplay& replay, const Cluster& cluster);
Schema replay_schema();

void add_figures(Json& json, const ReplayResult& result, const Confidence& confidence);
std::string summarize(const ReplayResult& result, const Confidence& confidence);

}  // namespace gputwin::inline workloads
