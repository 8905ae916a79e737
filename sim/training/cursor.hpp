#pragma once

#include <cstddef>

#include "sim/training/step_model.hpp"

namespace gputwin::sim {

/// Walks through the operations of a worker without ever spelling them all out.
class Cursor {
 public:
  struct Step {
    enum class Kind : std::uint8_t { call, work, start, wait, end };
    Kind kind = Kind::end;
    const Work* work = nullptr;
    /// The work is done this many times.
    int repeat = 1;
    Start start;
    Wait wait;
  };

  explicit Cursor(const TimedWorker& worker) : worker_(&worker) {}

  /// A step of kind `call` comes before the operations of each call.
  Step next();
  /// Gives a position in `Role::calls`.
  [[nodiscard]] int call() const { return call_; }
  [[nodiscard]] const Routine& routine() const { return worker_->role->routines[worker_->role->calls[call_].routine]; }

 private:
  const TimedWorker* worker_;
  int call_ = -1;
  std::size_t segment_ = 0;
  int lap_ = 0;
  /// This counts through the signals before, the body, and the signals after.
  std::size_t op_ = 0;
};

}  // namespace gputwin::sim
