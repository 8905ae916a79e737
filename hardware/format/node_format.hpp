#pragma once

#include "base/io/field.hpp"
#include "hardware/cluster.hpp"

namespace gputwin::inline hardware {

/// Adds the group to the cluster, and its GPU types where they are new.
void read_node_group(const Field& field, Cluster& cluster);
Json write_node_group(const NodeGroup& group, const Cluster& cluster);

}  // namespace gputwin::inline hardware
