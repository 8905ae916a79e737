#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"

namespace gputwin::real {

/// What a keeper tells the others about its rank.
struct Vitals {
  /// Rises with every report.
  std::int64_t beat = 0;
  /// Since the rank last got work done, and since it gave any sign of life.
  Seconds idle;
  Seconds silent;
  bool suspended = false;
  bool finished = false;
  std::string activity;

  [[nodiscard]] std::string text() const;
  static Vitals parse(const std::string& text);
};

/// Works out from the keepers' reports whether a run is stuck, and who holds it up. It compares no two hosts' clocks.
class RollCall {
 public:
  /// `names` is by rank.
  RollCall(std::vector<std::string> names, Seconds timeout);

  void hear(int rank, const Vitals& vitals, Seconds now);
  /// Nothing while some rank has got work done within the timeout.
  [[nodiscard]] std::optional<std::string> verdict(Seconds now) const;

 private:
  struct Heard {
    Vitals vitals{.beat = -1};
    /// When its beat last changed.
    Seconds at;
  };

  std::vector<std::string> names_;
  Seconds timeout_;
  std::vector<Heard> heard_;
};

}  // namespace gputwin::real
