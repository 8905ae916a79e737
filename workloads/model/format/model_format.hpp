#pragma once

#include "base/assumption.hpp"
#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "workloads/model/model.hpp"

namespace gputwin::inline workloads {

/// A built-in name, an object, or the path of a Hugging Face config.json or of a file that holds such an object.
/// What a config.json leaves open is added to `assumed`.
Model read_model(const Field& field, Assumptions& assumed);
/// A transformer or a layer list.
Model read_model_object(const Field& field);
Json write_model(const Model& model);
Schema model_schema();

}  // namespace gputwin::inline workloads
