#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/io/field.hpp"
#include "workloads/model/model.hpp"

namespace gputwin::catalogue {

struct ModelEntry {
  Model model;
  Field definition;
};

const std::vector<ModelEntry>& models();
/// Ignores letter case and punctuation. Null when nothing matches.
const Model* find_model(std::string_view name);

/// Says what to write in place of a name that matched nothing.
std::string suggest_model(std::string_view name);

}  // namespace gputwin::catalogue
