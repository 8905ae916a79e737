#pragma once

#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "hardware/cluster.hpp"

namespace gputwin::inline hardware {

/// Reads the `mig` of a group whose slots are still its cards.
MigSetup read_mig(const Field& field, const NodeGroup& group, const Cluster& cluster);
/// Spells the layout out card by card, so that the scenario stands alone.
Json write_mig(const MigSetup& setup);
Schema mig_schema();

}  // namespace gputwin::inline hardware
