#pragma once

#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "hardware/cluster.hpp"

namespace gputwin::inline hardware {

Cluster read_cluster(const Field& field);
Json write_cluster(const Cluster& cluster);
Schema cluster_schema();

}  // namespace gputwin::inline hardware
