#pragma once

#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "workloads/model/layer_list.hpp"

namespace gputwin::inline workloads {

/// Follows the tensor through the layers, so that each gets its shapes, FLOPs and parameters.
LayerList read_layer_list(const Field& field);
Json write_layer_list(const LayerList& list);
Schema layer_list_schema();

}  // namespace gputwin::inline workloads
