#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "hardware/cluster.hpp"

namespace gputwin::calibrate {

/// Tells whether it tells of the rate of a link.
bool is_of_links(const Measurement& measurement);

/// Gives the NVLink that copies or collectives within a node show between PCIe cards, or the direct links that they
/// show between modules. It is nothing where they show neither.
std::optional<Interconnect> interconnect_shown_by(const std::vector<const Measurement*>& measurements,
                                                  const GpuType& gpu);

/// The NIC ratings of a draft are guesses, and those of a user are facts.
enum class ClusterSource : std::uint8_t { draft, user };

/// Notes on each measured transfer the links that it ran over, so that it can be scaled to other links. `cluster`
/// describes the measured nodes.
void keep_links(Profile& profile, const Cluster& cluster, ClusterSource source);

}  // namespace gputwin::calibrate
