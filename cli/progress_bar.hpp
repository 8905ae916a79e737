#pragma once

#include <chrono>
#include <ostream>

#include "base/pinned.hpp"

namespace gputwin::cli {

/// The bar shows itself only once the work has taken a while, and wipes itself at the end.
class ProgressBar : Pinned {
 public:
  using Clock = std::chrono::steady_clock;

  /// It writes nothing unless `on_terminal`.
  ProgressBar(std::ostream& log, bool on_terminal, Clock::duration patience = std::chrono::seconds(1))
      : log_(log), on_terminal_(on_terminal), next_(Clock::now() + patience) {}
  ~ProgressBar();

  /// `done` is a share from 0 to 1.
  void show(double done);

 private:
  std::ostream& log_;
  bool on_terminal_;
  bool shown_ = false;
  Clock::time_point next_;
};

/// Tells whether the stream is standard error, and that is a terminal.
bool is_terminal(const std::ostream& log);

}  // namespace gputwin::cli
