#pragma once

#include <CLI/CLI.hpp>

#include "base/io/command_line.hpp"
#include "cli/commands.hpp"

namespace gputwin::cli {

inline void add_scenario_arguments(CLI::App& command, ScenarioArguments& arguments) {
  add_scenario_option(command, arguments.path);
  add_set_option(command, arguments.overrides);
  command.add_flag("--json", arguments.json, "Print one JSON document and nothing else");
}

/// Adds `calibrate` and `validate`. A validation outside its tolerance sets the exit status.
void add_calibration_commands(CLI::App& app, int& exit_status);

// These commands set `exit_status` to 1 if there is no answer or a variant fails. It must outlive the parse.

void add_plan_command(CLI::App& app, int& exit_status);
void add_sweep_command(CLI::App& app, int& exit_status);
void add_sweep_task_command(CLI::App& app, int& exit_status);

inline void add_study_options(CLI::App& command, ScenarioArguments& scenario, std::optional<int>& jobs) {
  constexpr int most_jobs = 4096;
  add_set_option(command, scenario.overrides);
  command.add_flag("--json", scenario.json, "Print one JSON document and nothing else");
  command.add_option("-j,--jobs", jobs, "How many to run at once; by default one for each core")
      ->check(CLI::Range(1, most_jobs));
}

}  // namespace gputwin::cli
