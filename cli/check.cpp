#include "cli/commands.hpp"
#include "cli/description.hpp"
#include "formats/scenario_format.hpp"
#include "formats/summary.hpp"

namespace gputwin::cli {

void check_command(const ScenarioArguments& arguments, std::ostream& out, std::ostream& log) {
  const Scenario scenario = open_scenario(arguments.path, arguments.overrides);
  if (arguments.json) {
    out << write_scenario(scenario).indented();
  } else {
    out << describe_workload(scenario) << '\n' << describe_cluster(scenario.cluster);
    if (const auto* training = std::get_if<Training>(&scenario.workload)) {
      out << '\n' << describe_pipelines(training->plan, scenario.cluster);
    }
    out << "\nThe scenario is valid.\n";
  }
  out.flush();
  print_warnings(scenario.warnings, log);
}

}  // namespace gputwin::cli
