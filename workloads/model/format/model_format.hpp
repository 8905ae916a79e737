#pragma once

#include <string_view>
#include <vector>

#include "base/assumption.hpp"
#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "workloads/model/model.hpp"

namespace gputwin::inline workloads {

/// Reads a built-in name, an object, or the path of a Hugging Face config.json or of a file that holds such an object.
/// What a config.json leaves open is added to `assumed`.
Model read_model(const Field& field, Assumptions& assumed);
Json write_model(const Model& model);
Schema model_schema();

}  // namespace gputwin::inline workloads

namespace gputwin::catalogue {

struct ModelEntry {
  Model model;
  Field definition;
};

const std::vector<ModelEntry>& models();
/// Ignores letter case and punctuation, and gives null when nothing matches.
const Model* find_model(std::string_view name);

}  // namespace gputwin::catalogue
