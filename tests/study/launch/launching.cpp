#include "tests/study/launch/launching.hpp"

#include "study/launch/rules.hpp"

namespace gputwin::study {

Scenario job_with(const std::vector<std::string>& keys, const std::string& nodes) {
  std::vector<std::string> overrides{"cluster.nodes=" + nodes};
  for (const std::string& key : keys) overrides.push_back("training." + key);
  return scenario_of(
      R"({"cluster": {}, "training": {"model": "llama-3.1-8b", "sequence_length": 4096, "global_batch": 64}})",
      overrides);
}

std::string obstacle_of(const Scenario& scenario) {
  const Training& training = training_of(scenario);
  return std::string(launch_obstacle(training, training.plan, scenario.cluster));
}

LaunchRecipe recipe_of(const Scenario& scenario) {
  EXPECT_EQ(obstacle_of(scenario), "");
  return launch_recipe(training_of(scenario), scenario.cluster);
}

}  // namespace gputwin::study
