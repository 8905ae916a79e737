#include "cli/plan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/option_values.hpp"
#include "cli/plan_summary.hpp"
#include "cli/progress_bar.hpp"
#include "cli/reports.hpp"
#include "core/error.hpp"
#include "core/format/out_folder.hpp"
#include "core/format/result_format.hpp"
#include "core/format/scenario_format.hpp"
#include "core/io/files.hpp"
#include "core/io/host.hpp"
#include "core/io/quantity_text.hpp"
#include "sim/simulate.hpp"
#include "study/plan/findings.hpp"
#include "study/plan/report_format.hpp"
#include "viz/report/run_report.hpp"

namespace gputwin {
namespace {

template <class Enum>
Enum option_choice(std::string_view option, const std::string& word) {
  const auto& names = names_of(Enum{});
  const auto found = std::ranges::find(names, lower_case(trimmed(word)));
  if (found == names.end()) throw InputError(fmt::format("{} {}: {}", option, printable(word), suggest(word, names)));
  return static_cast<Enum>(found - names.begin());
}

PlanRequest request_of(const PlanArguments& arguments) {
  PlanRequest request{.goal = {option_choice<Objective>("--objective", arguments.objective),
                               option_time("--deadline", arguments.deadline)},
                      .time_limit = option_time("--time-limit", arguments.time_limit),
                      .effort = arguments.effort,
                      .top = arguments.top,
                      .workers = arguments.jobs.value_or(usable_cores())};
  if (arguments.budget) {
    request.goal.budget = parse_number(*arguments.budget);
    if (request.goal.budget.value_or(0) <= 0) {
      throw InputError(fmt::format("--budget {}: write a plain number above zero, in the currency of price_per_hour",
                                   printable(*arguments.budget)));
    }
  }
  if (arguments.launcher) request.launcher = option_choice<Launcher>("--for", *arguments.launcher);
  for (const std::string& word : arguments.without)
    request.without.push_back(option_choice<Freedom>("--without", word));
  return request;
}

void check_output(const std::filesystem::path& output, const std::string& scenario) {
  std::error_code missing;
  const auto refuse = [&](std::string_view what) {
    throw InputError(fmt::format("-o {}: this is {}; name another file", printable(output.string(), 200), what));
  };
  if (std::filesystem::equivalent(output, scenario, missing)) refuse("the scenario itself");
  if (!output.has_filename() || std::filesystem::is_directory(output, missing)) refuse("a folder");
  if (is_someones_own(output)) refuse("not an earlier plan, and would be lost");
}

PlanReport search_with_progress(const PlanningProblem& problem, PlanRequest request, std::ostream& log) {
  ProgressBar bar(log, is_terminal(log));
  request.progress = [&](double done) { bar.show(done); };
  return find_plans(problem, request);
}

}  // namespace

void plan_command(const PlanArguments& arguments, std::ostream& out, std::ostream& log) {
  const PlanRequest request = request_of(arguments);
  const PlanningProblem problem = load_problem(arguments.scenario.path, arguments.scenario.overrides);
  if (arguments.output) check_output(*arguments.output, arguments.scenario.path);
  const PlanReport report = search_with_progress(problem, request, log);
  const Scenario best = problem.with(report.best().plan);
  const Simulation simulation = simulate(best, {.timeline = arguments.folder.has_value()});
  const Result& result = simulation.result;
  const std::string figures = write_plan_report(report, problem, result).indented();
  // Printed first, so that a file which cannot be written does not lose the search.
  out << (arguments.scenario.json ? figures : summarize_plans(report, problem, result)) << std::flush;
  print_warnings(warnings_of(report, problem), log);
  if (arguments.output) {
    write_file(*arguments.output, write_scenario(best).indented());
    log << "Wrote the best plan's scenario to " << printable(*arguments.output, 200) << '\n';
  }
  if (!arguments.folder || !simulation.timeline) return;
  std::vector<OutputFile> files{resolved_scenario_file(best, arguments.scenario.path, *arguments.folder),
                                {"plans.json", figures}};
  std::ranges::move(viz::run_files(write_result(result), *simulation.timeline, {}, plan_page(report, problem)),
                    std::back_inserter(files));
  write_files(*arguments.folder, files);
  log << written_text(files, *arguments.folder);
}

}  // namespace gputwin
