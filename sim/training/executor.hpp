#pragma once

#include <array>
#include <deque>
#include <vector>

#include "sim/training/step_model.hpp"

namespace gputwin::sim {

/// A stretch in which a worker was busy, or a channel carried a transfer.
struct Activity {
  static constexpr int none = -1;

  /// One of these is set: a position in `StepModel::workers` or in `StepModel::channels`.
  int worker = none;
  int channel = none;
  Seconds start;
  Seconds end;
  /// Work belongs to this call, and spends this long on traffic and on waiting for launches.
  int call = 0;
  Seconds communication;
  Seconds launch;
  /// A channel carried this transfer.
  Start transfer;
  /// Work that was held up has the slot that it waited on here, and a transfer the worker that was ready last.
  int cause = none;
  /// A recording that ran out of room left out what its worker or channel did for so long before it.
  Seconds left_out_before;
  /// Work spends this long waiting for the passing slowdowns of other GPUs.
  Seconds waiting;
};

/// The longest chain of work and transfers that leads up to some moment.
struct CriticalPath {
  /// A path is copied at every transfer, so its size is fixed. GPU types past the last share its place.
  static constexpr int gpu_types = 8;
  struct Transfer {
    int channel = Activity::none;
    Seconds duration;
  };

  TimeSplit time;
  std::array<Seconds, gpu_types> compute_by_type{};
  std::array<Transfer, stream_names.size()> longest_by_stream{};
  /// This is its latest link, where links are recorded.
  int link = Activity::none;
};

/// A run keeps these records of a step beside its totals.
struct Recording {
  bool critical_chain = false;
  /// The marked workers are recorded, with the transfers of their channels. An empty list marks none.
  std::vector<bool> workers;
  /// Each worker and channel keeps this many activities, the first and the last if it has more.
  std::size_t most_activities = 0;
};

struct StepRecord {
  Seconds step_time;
  /// Each worker has the times of its slowest GPU.
  std::vector<TimeSplit> times;
  CriticalPath critical_path;
  /// The links are in order of time.
  std::vector<Activity> critical_chain;
  std::vector<Activity> activities;
  bool abridged = false;
};

/// Keeps what a `Recording` asks for, in bounded memory.
class Recorder {
 public:
  Recorder(const StepModel& model, const Recording& recording);

  void add(const Activity& activity);
  /// Makes the activity the latest link of the path.
  void extend(CriticalPath& path, const Activity& activity);
  /// The record must already have its critical path.
  void finish(StepRecord& record) const;

 private:
  struct Track {
    bool wanted = false;
    std::vector<Activity> first;
    std::deque<Activity> last;
  };
  struct Link {
    int previous = Activity::none;
    Activity activity;
  };

  const Recording& recording_;
  int workers_;
  /// The tracks of the workers come before those of the channels.
  std::vector<Track> tracks_;
  std::deque<Link> links_;
  bool abridged_ = false;
};

/// Plays one step on SimGrid, in a process of its own.
StepRecord run_step(const StepModel& model, const Recording& recording = {});

}  // namespace gputwin::sim
