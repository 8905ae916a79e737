#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/pinned.hpp"
#include "workloads/jobs/scheduling/site.hpp"

namespace gputwin::inline workloads {

/// How far a job has come.
struct Progress {
  /// At speed 1.
  Seconds remaining;
  /// The time for which it has held GPUs, and the same times their number.
  Seconds held;
  Seconds gpu_time;
  /// When it last started, or last joined the queue.
  Seconds since;
  int restarts = 0;
  /// It holds GPUs but is still loading its state.
  bool restarting = false;
  /// The part of the time in which it is its turn.
  double duty = 1;
};

/// GPUs or a node that are out of service.
struct Outage {
  Allocation closed;
  Seconds until;
};

enum class SwitchMethod : std::uint8_t { unicast, broadcast, automatic };
inline constexpr auto switch_method_names = std::to_array<std::string_view>({"unicast", "broadcast", "auto"});
constexpr const auto& names_of(SwitchMethod /*kind*/) { return switch_method_names; }

/// Of gang scheduling: the orders to switch that were sent to nodes, and those that the nodes' counters lack.
struct SwitchCounts {
  double sent = 0;
  double missed = 0;
};

/// The cluster at the moment of a decision. It owns nothing, and lasts for that decision.
class View : Pinned {
 public:
  virtual ~View() = default;

  [[nodiscard]] virtual Seconds now() const = 0;
  /// Since the last decision: the jobs that began to wait, new or stopped, and those that are gone for good.
  [[nodiscard]] virtual std::span<const JobId> joined() const = 0;
  [[nodiscard]] virtual std::span<const JobId> ended() const = 0;
  /// In no particular order.
  [[nodiscard]] virtual std::span<const JobId> running() const = 0;
  [[nodiscard]] virtual std::span<const Outage> outages() const = 0;
  [[nodiscard]] virtual const Pool& free() const = 0;
  /// What would be free if no job ran.
  [[nodiscard]] virtual const Pool& in_service() const = 0;
  /// Null unless the job runs.
  [[nodiscard]] virtual const Allocation* allocation(JobId job) const = 0;
  [[nodiscard]] virtual Progress progress(JobId job) const = 0;
  [[nodiscard]] virtual SwitchCounts switch_counts() const = 0;
};

/// Stops come first. A job that is in both lists moves; a running job in neither goes on.
struct Decisions {
  struct Start {
    JobId job = 0;
    Allocation allocation;
  };
  /// Asks to decide again when a running job has only so much work left.
  struct Alarm {
    JobId job = 0;
    Seconds remaining;
  };
  struct Turn {
    JobId job = 0;
    double duty = 1;
  };
  /// Gives an idle card other MIG slices.
  struct Recut {
    std::vector<GpuId> old_slots;
    std::vector<GpuId> new_slots;
    Seconds time;
  };

  std::vector<JobId> stops;
  std::vector<Start> starts;
  /// When to decide again even if nothing happens before. Now means at the next round.
  Seconds wake_at = Seconds::unlimited();
  std::vector<Alarm> alarms;
  /// With a method, jobs may hold the same GPUs and take turns. `turns` has those whose part of the time changes.
  std::optional<SwitchMethod> switch_method;
  std::vector<Turn> turns;
  std::vector<Recut> recuts;
  /// Each of these stopped jobs gives up an unfinished mini-batch, and has so much work left again.
  std::vector<Alarm> setbacks;
};

/// Chooses which jobs run. It is asked after every arrival, end, failure, repair and measurement.
class Policy : Pinned {
 public:
  virtual ~Policy() = default;

  virtual Decisions decide(const View& view) = 0;
};

}  // namespace gputwin::inline workloads
