#pragma once

#include "cli/commands.hpp"

namespace gputwin::cli {

struct PlanArguments {
  ScenarioArguments scenario;
  std::string objective = "time";
  std::optional<std::string> deadline;
  std::optional<std::string> budget;
  std::optional<std::string> time_limit;
  std::optional<std::string> launcher;
  std::optional<std::string> memory_margin;
  std::vector<std::string> without;
  std::optional<std::string> output;
  double effort = 1;
  int top = 5;
  std::optional<int> jobs;
  std::optional<std::string> folder;
};

/// Returns false, and writes no file, if no plan fits or none keeps the limits.
bool plan_command(const PlanArguments& arguments, std::ostream& out, std::ostream& log);

}  // namespace gputwin::cli
