#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "workloads/timeline/timeline.hpp"

namespace gputwin::inline workloads {

/// An offer is a GPU that a timeline could show.
struct TrackOffer {
  /// GPUs of one kind do the same work, though perhaps not at the same times.
  std::pair<int, int> kind;
  std::size_t spans = 0;
};

/// Picks the GPUs whose whole tracks fit into `most_spans`, kind by kind in turn and in the order of the offers. The
/// first of each kind is picked in any case. It gives their positions in rising order.
std::vector<std::size_t> tracks_that_fit(const std::vector<TrackOffer>& offers, std::size_t most_spans);

/// Widens the timeline's gap to hold this stretch.
void leave_out(Seconds from, Seconds to, Timeline& timeline);

}  // namespace gputwin::inline workloads
