#pragma once

#include <optional>
#include <vector>

#include "hardware/measurement.hpp"

namespace gputwin::inline hardware {

/// Measured collectives say this of the rating of each NIC that they ran over.
struct NicRating {
  /// Slower NICs could not have carried them.
  Bandwidth least;
  /// This is the likeliest of the usual ratings.
  Bandwidth likeliest;
  /// An all-reduce on two nodes sends its data once as a tree and twice as a ring, so another rating may fit as well.
  std::optional<Bandwidth> other;
};

/// Rates the NICs of nodes that have this GPU and this many NICs. Gives nothing without a collective across nodes.
std::optional<NicRating> nic_rating_of(const std::vector<const Measurement*>& measurements, int nics,
                                       const GpuType& gpu);

}  // namespace gputwin::inline hardware
