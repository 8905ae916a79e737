#pragma once

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "core/io/command_line.hpp"

namespace gputwin {

inline void add_scenario_arguments(CLI::App& command, ScenarioArguments& arguments) {
  command.add_option("SCENARIO", arguments.path, "The scenario's JSON file")->required();
  add_set_option(command, arguments.overrides);
  command.add_flag("--json", arguments.json, "Print one JSON document and nothing else");
}

}  // namespace gputwin
