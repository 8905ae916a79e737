#pragma once

#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "hardware/cluster.hpp"

namespace gputwin::inline hardware {

void read_variability(const Field& field, Cluster& cluster);
/// A file is written out as lists, so that the scenario stands alone.
Json write_variability(const Cluster& cluster);
Schema variability_schema();

}  // namespace gputwin::inline hardware
