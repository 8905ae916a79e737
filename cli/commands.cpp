#include "cli/commands.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/io/quantity_text.hpp"
#include "base/text.hpp"

namespace gputwin::cli {

void add_scenario_arguments(CLI::App& command, ScenarioArguments& arguments) {
  add_scenario_option(command, arguments.path);
  add_set_option(command, arguments.overrides);
  command.add_flag("--json", arguments.json, "Print one JSON document and nothing else");
}

void add_study_options(CLI::App& command, ScenarioArguments& scenario, std::optional<int>& jobs) {
  constexpr int most_jobs = 4096;
  add_set_option(command, scenario.overrides);
  command.add_flag("--json", scenario.json, "Print one JSON document and nothing else");
  command.add_option("-j,--jobs", jobs, "How many to run at once; by default one for each core")
      ->check(CLI::Range(1, most_jobs));
}

std::optional<Seconds> option_time(std::string_view option, const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  try {
    const auto time = parse_quantity<Seconds>(*text);
    if (!time.positive()) throw InputError("this must be above zero");
    return time;
  } catch (const InputError& error) {
    throw InputError(fmt::format("{} {}: {}", option, printable(*text), error.what()));
  }
}

Field option_field(std::string_view option, const std::string& value) {
  const bool structured = value.starts_with('{') || value.starts_with('[');
  return {structured ? Json(value) : Json::parse_or_text(value), std::string(option)};
}

}  // namespace gputwin::cli
