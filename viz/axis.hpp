#pragma once

#include <string>
#include <vector>

#include "viz/timeline/loaded_timeline.hpp"

namespace gputwin::viz {

struct Tick {
  double value = 0;
  std::string label;
};

/// Gives at most about `most` round times, in the unit that suits them, with enough digits to tell them apart.
std::vector<Tick> time_ticks(Period period, int most);
/// Gives ticks from zero to a round number at or above `largest`.
std::vector<Tick> number_ticks(double largest, int most);

}  // namespace gputwin::viz
