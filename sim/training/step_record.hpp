#pragma once

#include <array>
#include <vector>

#include "formats/result.hpp"

namespace gputwin::sim {

/// A stretch in which a worker was busy, or a channel carried a transfer.
struct Activity {
  static constexpr int none = -1;

  /// One of these is set: a position in `StepModel::workers` or in `StepModel::channels`.
  int worker = none;
  int channel = none;
  Seconds start;
  Seconds end;
  /// Of work.
  int call = 0;
  Seconds communication;
  Seconds launch;
  /// Of a transfer.
  Start transfer;
  /// Of work that was held up, the slot that it waited on. Of a transfer, the worker that was ready last.
  int cause = none;
  /// A recording that ran out of room left out what its worker or channel did for so long before it.
  Seconds left_out_before;
  /// Work spends this long waiting for the passing slowdowns of other GPUs.
  Seconds waiting;
};

/// The longest chain of work and transfers that leads up to some moment.
struct CriticalPath {
  /// GPU types past the last share its place.
  static constexpr int gpu_types = 8;
  struct Transfer {
    int channel = Activity::none;
    Seconds duration;
  };

  TimeSplit time;
  std::array<Seconds, gpu_types> compute_by_type{};
  std::array<Transfer, stream_names.size()> longest_by_stream{};
  /// Its latest link, where links are recorded.
  int link = Activity::none;
};

/// What to keep of a step beside its totals.
struct Recording {
  bool critical_chain = false;
  /// By worker; empty for none. The transfers of their channels are kept too.
  std::vector<bool> workers;
  /// For each worker and channel. Beyond it the first and the last activities are kept.
  std::size_t most_activities = 0;
};

struct StepRecord {
  Seconds step_time;
  /// By worker, for its slowest_gpu.
  std::vector<TimeSplit> times;
  CriticalPath critical_path;
  /// In order of time.
  std::vector<Activity> critical_chain;
  std::vector<Activity> activities;
  bool abridged = false;
};

}  // namespace gputwin::sim
