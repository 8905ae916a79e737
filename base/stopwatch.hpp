#pragma once

#include <chrono>
#include <thread>

#include "base/units.hpp"

namespace gputwin::inline base {

class Stopwatch {
 public:
  [[nodiscard]] Seconds elapsed() const {
    return Seconds(std::chrono::duration<double>(Clock::now() - start_).count());
  }
  void restart() { start_ = Clock::now(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

inline void sleep_for(Seconds time) { std::this_thread::sleep_for(std::chrono::duration<double>(time.value())); }

}  // namespace gputwin::inline base
