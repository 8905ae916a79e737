#pragma once

#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "hardware/cluster.hpp"

namespace gputwin::inline hardware {

/// Adds the group to the cluster, and its GPU types where they are new.
void read_node_group(const Field& field, Cluster& cluster);
Json write_node_group(const NodeGroup& group, const Cluster& cluster);
Schema node_group_schema();

/// Adds the nodes of the file that `field` names: a table in the form of Alibaba's 2023 trace, a row for each node.
void read_node_list(const Field& field, Cluster& cluster);

}  // namespace gputwin::inline hardware
