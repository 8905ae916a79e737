#pragma once

#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "workloads/training/training.hpp"

namespace gputwin::inline workloads {

/// Takes the path of a CSV file, or its rows as a list of objects.
/// A row that does not state its length or precision gets the training's, which is added to what that assumes.
void read_layer_profile(const Field& field, Training& training, const Cluster& cluster);
/// Gives null if there are no rows.
Json write_layer_profile(const std::vector<LayerTiming>& rows);
Schema layer_profile_schema();

}  // namespace gputwin::inline workloads
