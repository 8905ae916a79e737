#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "hardware/cluster.hpp"

namespace gputwin::calibrate {

/// Fits constants to the profile's measurements, in place of any that it had for the same. Gives each sample its
/// residual, flags outliers, and notes what an operator should look into. `network` is the kind, if it is known.
void fit_profile(Profile& profile, std::optional<NetworkKind> network = std::nullopt);

/// Averages over the samples that have a residual and no flag.
std::optional<double> mean_residual(const Measurement& measurement);

/// Tells whether the measurement shows the rate of a link.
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
