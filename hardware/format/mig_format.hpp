#pragma once

#include "base/io/field.hpp"
#include "hardware/cluster.hpp"

namespace gputwin::inline hardware {

/// The `mig` of a group whose slots are still its cards: a layout of a mig-parted file, or such a layout itself.
MigSetup read_mig(const Field& field, const NodeGroup& group, const Cluster& cluster);
/// With the layout spelt out, card by card.
Json write_mig(const MigSetup& setup);

}  // namespace gputwin::inline hardware
