#pragma once

#include "cli/commands.hpp"

namespace gputwin {

struct PlanArguments {
  ScenarioArguments scenario;
  std::string objective = "time";
  std::optional<std::string> deadline;
  std::optional<std::string> budget;
  std::optional<std::string> time_limit;
  std::optional<std::string> launcher;
  std::vector<std::string> without;
  std::optional<std::string> output;
  double effort = 1;
  int top = 5;
  std::optional<int> jobs;
  std::optional<std::string> folder;
};

void plan_command(const PlanArguments& arguments, std::ostream& out, std::ostream& log);

}  // namespace gputwin
