#pragma once

#include "cli/commands.hpp"
#include "formats/scenario_format.hpp"

namespace gputwin::cli {

/// The scenario that the command line names, with its overrides.
inline Scenario load_scenario(const ScenarioArguments& arguments) {
  return open_scenario(arguments.path, arguments.overrides);
}

}  // namespace gputwin::cli
