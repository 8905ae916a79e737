#pragma once

#include "base/assumption.hpp"
#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "workloads/model/model.hpp"

namespace gputwin::inline workloads {

/// The keys describe one block, which the model repeats.
Transformer read_transformer(const Field& field);
/// Throws std::invalid_argument if the blocks differ, which only a model built in C++ can have.
Json write_transformer(const Transformer& model);
Schema transformer_schema();

/// Follows the tensor through the layers, so that each gets its shapes, FLOPs and parameters.
LayerList read_layer_list(const Field& field);
Json write_layer_list(const LayerList& list);
Schema layer_list_schema();

/// Reads a Hugging Face config.json as transformers does. An architecture that is not modelled is refused by name.
/// Its guesses are added to `assumed`, under keys that start from the training.
Transformer read_hugging_face_config(const Field& config, Assumptions& assumed);

}  // namespace gputwin::inline workloads
