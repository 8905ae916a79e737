#pragma once

#include <limits>
#include <optional>
#include <span>
#include <vector>

namespace gputwin::study {

/// This stands for `count` alike recipients. The load of each is `base` + `each` x its units.
struct Recipient {
  int count = 1;
  double base = 0;
  double each = 1;
  int least = 1;
  int most = std::numeric_limits<int>::max();
};

/// Each of the alike recipients gets `units`, and `extra` of them one more.
struct Portion {
  int units = 0;
  int extra = 0;
};

/// Hands out `total` units so that the greatest load is least. Gives nothing if the recipients' bounds rule that out.
std::optional<std::vector<Portion>> apportion(std::span<const Recipient> recipients, int total);

}  // namespace gputwin::study
