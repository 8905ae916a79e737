#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/stopwatch.hpp"
#include "real/device/device.hpp"
#include "real/session/heartbeat.hpp"
#include "real/session/rendezvous.hpp"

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

/// Moves the transfers of one CPU rank. MPI moves data only while it is being called, so a thread calls it beside the
/// kernels.
class MpiNetwork : Pinned {
 public:
  virtual ~MpiNetwork() = default;

  /// Every rank joins the same groups in the same order. It gives null where this one is no member.
  virtual Communicator* join(const Group& group) = 0;
  virtual void drive_until(Mark mark) = 0;
  virtual void close() = 0;
};

/// A process can call this only once in its life.
std::unique_ptr<MpiNetwork> open_mpi_network(Identity identity, Marks& marks, Heartbeat& heartbeat);
std::string mpi_version();

}  // namespace gputwin::real
