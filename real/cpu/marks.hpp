#pragma once

#include <mutex>
#include <vector>

#include "base/stopwatch.hpp"
#include "real/device/communicator.hpp"

namespace gputwin::real {

/// Keeps the times of a CPU's marks. The thread that moves transfers reaches some of them.
class Marks {
 public:
  void restart() {
    const std::scoped_lock lock(mutex_);
    times_.clear();
    clock_.restart();
  }

  Mark add() {
    const std::scoped_lock lock(mutex_);
    times_.push_back(Seconds::unlimited());
    return static_cast<Mark>(times_.size() - 1);
  }

  void reach(Mark mark) {
    const std::scoped_lock lock(mutex_);
    times_.at(static_cast<std::size_t>(mark)) = clock_.elapsed();
  }

  [[nodiscard]] Seconds time_of(Mark mark) const {
    const std::scoped_lock lock(mutex_);
    return times_.at(static_cast<std::size_t>(mark));
  }

  [[nodiscard]] bool reached(Mark mark) const { return time_of(mark) < Seconds::unlimited(); }

 private:
  mutable std::mutex mutex_;
  Stopwatch clock_;
  std::vector<Seconds> times_;
};

}  // namespace gputwin::real
