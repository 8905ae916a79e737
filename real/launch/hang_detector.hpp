#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"

namespace gputwin::real {

/// A supervisor tells the others this about its rank.
struct RankStatus {
  /// It rises with every report.
  std::int64_t beat = 0;
  /// `idle` counts from when the rank last got work done, and `silent` from its last sign of life.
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
  /// `names` has a name for each rank.
  HangDetector(std::vector<std::string> names, Seconds timeout);

  void update(int rank, const RankStatus& status, Seconds now);
  /// Gives nothing as long as some rank has got work done within the timeout.
  [[nodiscard]] std::optional<std::string> diagnosis(Seconds now) const;

 private:
  struct Latest {
    RankStatus status{.beat = -1};
    /// The beat last changed at this time.
    Seconds at;
  };

  std::vector<std::string> names_;
  Seconds timeout_;
  std::vector<Latest> latest_;
};

}  // namespace gputwin::real
