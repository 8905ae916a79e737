#pragma once

#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "workloads/model/transformer.hpp"

namespace gputwin::inline workloads {

/// The keys describe one block, which the model repeats.
Transformer read_transformer(const Field& field);
/// Throws std::invalid_argument if the blocks differ, which only a model built in C++ can have.
Json write_transformer(const Transformer& model);
Schema transformer_schema();

}  // namespace gputwin::inline workloads
