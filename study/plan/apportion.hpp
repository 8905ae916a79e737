#pragma once

#include <limits>
#include <optional>
#include <span>
#include <vector>

namespace gputwin::study {

/// `count` alike takers, each of which bears `base` + `each` x its units.
struct Taker {
  int count = 1;
  double base = 0;
  double each = 1;
  int least = 1;
  int most = std::numeric_limits<int>::max();
};

/// Each of the alike takers gets `units`, and `extra` of them one more.
struct Portion {
  int units = 0;
  int extra = 0;
};

/// Hands out `total` units so that the greatest load is least. Nothing if the takers' bounds rule that out.
std::optional<std::vector<Portion>> apportion(std::span<const Taker> takers, int total);

}  // namespace gputwin::study
