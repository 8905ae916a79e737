#pragma once

#include "base/io/field.hpp"
#include "hardware/cluster.hpp"

namespace gputwin::inline hardware {

/// Adds the nodes of the file that `field` names: a table in the form of Alibaba's 2023 trace, a row for each node.
void read_node_list(const Field& field, Cluster& cluster);

}  // namespace gputwin::inline hardware
