#pragma once

#include <vector>

#include "study/plan/recipe.hpp"

namespace gputwin::study {

/// The recipes that one change makes of this one: more or fewer pipelines, stages added, removed, widened, narrowed
/// or reordered, pipelines joined or split, spare GPUs put to work. They are not yet tidied.
std::vector<Recipe> neighbouring_recipes(const Recipe& recipe, const Yard& yard);

}  // namespace gputwin::study
