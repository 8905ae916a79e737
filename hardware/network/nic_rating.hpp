#pragma once

#include <optional>
#include <vector>

#include "hardware/measurement.hpp"

namespace gputwin::inline hardware {

/// What measured collectives say of the rating of each NIC that they ran over.
struct NicRating {
  /// Slower NICs could not have carried them.
  Bandwidth least;
  /// The likeliest of the usual ratings.
  Bandwidth likeliest;
  /// An all-reduce on two nodes sends its data once as a tree and twice as a ring, so another rating may fit as well.
  std::optional<Bandwidth> other;
};

/// For nodes of this GPU with this many NICs. It is nothing unless some measurement is a collective across nodes.
std::optional<NicRating> nic_rating_of(const std::vector<const Measurement*>& measurements, int nics,
                                       const GpuType& gpu);

}  // namespace gputwin::inline hardware
