#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"

namespace gputwin::real {

/// What a supervisor tells the others about its rank.
struct RankStatus {
  /// Rises with every report.
  std::int64_t beat = 0;
  /// Since the rank last got work done, and since it gave any sign of life.
  Seconds idle;
  Seconds silent;
  bool suspended = false;
  bool finished = false;
  std::string activity;

  [[nodiscard]] std::string text() const;
  static RankStatus parse(const std::string& text);
};

/// Works out from the supervisors' reports whether a run is stuck, and who holds it up. It compares no two hosts'
/// clocks.
class HangDetector {
 public:
  /// `names` is by rank.
  HangDetector(std::vector<std::string> names, Seconds timeout);

  void hear(int rank, const RankStatus& status, Seconds now);
  /// Nothing while some rank has got work done within the timeout.
  [[nodiscard]] std::optional<std::string> verdict(Seconds now) const;

 private:
  struct Heard {
    RankStatus status{.beat = -1};
    /// When its beat last changed.
    Seconds at;
  };

  std::vector<std::string> names_;
  Seconds timeout_;
  std::vector<Heard> heard_;
};

}  // namespace gputwin::real
