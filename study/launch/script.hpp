#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "study/launch/allocation.hpp"
#include "study/launch/recipe.hpp"

namespace gputwin::study {

/// Gives a script for `sbatch` that starts each rank on its GPU. The script's arguments are the training script and its
/// further options.
std::string sbatch_script(std::string_view job_name, const Training& training, const LaunchRecipe& recipe,
                          const std::vector<JobComponent>& components);

}  // namespace gputwin::study
