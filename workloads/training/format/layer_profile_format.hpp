#pragma once

#include "base/io/field.hpp"
#include "workloads/training/training.hpp"

namespace gputwin::inline workloads {

/// The path of a CSV file, or its rows as a list of objects.
/// A row that does not state its length or precision gets the training's, which is added to what that assumes.
void read_layer_profile(const Field& field, const Cluster& cluster, Training& training);
Json write_layer_profile(const std::vector<LayerTiming>& rows);

}  // namespace gputwin::inline workloads
