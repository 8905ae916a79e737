#pragma once

#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "hardware/cluster.hpp"

namespace gputwin::inline hardware {

Cluster read_cluster(const Field& field);
Json write_cluster(const Cluster& cluster);
Schema cluster_schema();

/// Adds the group to the cluster, and its GPU types where they are new.
void read_node_group(const Field& field, Cluster& cluster);
Json write_node_group(const NodeGroup& group, const Cluster& cluster);
Schema node_group_schema();

/// Reads the `mig` of a group whose slots are still its cards.
MigSetup read_mig(const Field& field, const NodeGroup& group, const Cluster& cluster);
/// Spells the layout out card by card, so that the scenario stands alone.
Json write_mig(const MigSetup& setup);
Schema mig_schema();

void read_variability(const Field& field, Cluster& cluster);
/// A file is written out as lists, so that the scenario stands alone.
Json write_variability(const Cluster& cluster);
Schema variability_schema();

}  // namespace gputwin::inline hardware
