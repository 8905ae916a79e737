#pragma once

#include <deque>
#include <vector>

#include "sim/training/executor.hpp"
#include "sim/training/step_model.hpp"

namespace gputwin::sim {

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

}  // namespace gputwin::sim
