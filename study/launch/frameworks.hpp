#pragma once

#include "study/launch/recipe.hpp"

namespace gputwin::study {

// Each of these gives one framework's own part of a recipe, which `launch_recipe` completes.

LaunchRecipe megatron_recipe(const Training& training, const Cluster& cluster);
LaunchRecipe deepspeed_recipe(const Training& training, const Cluster& cluster);
LaunchRecipe torchrun_recipe(const Training& training, const Cluster& cluster);
LaunchRecipe nanotron_recipe(const Training& training);

}  // namespace gputwin::study
