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

/// Adds `plan` and `sweep`. A sweep with failed variants sets `exit_status` to 1; it must outlive the parse.
void add_study_commands(CLI::App& app, int& exit_status);

}  // namespace gputwin::cli
