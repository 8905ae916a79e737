#pragma once

#include <string>
#include <vector>

#include "study/launch/recipe.hpp"
#include "tests/support/support.hpp"

namespace gputwin::study {

/// Gives Llama 3.1 8B on one node of eight H100, with keys of `training` set like {"plan.tp=2", "framework=fsdp"}.
Scenario job_with(const std::vector<std::string>& keys,
                  const std::string& nodes = R"([{"name": "n", "preset": "dgx-h100"}])");

inline const Training& training_of(const Scenario& scenario) { return std::get<Training>(scenario.workload); }
std::string obstacle_of(const Scenario& scenario);
/// The test fails if the framework cannot run the plan.
LaunchRecipe recipe_of(const Scenario& scenario);

}  // namespace gputwin::study
