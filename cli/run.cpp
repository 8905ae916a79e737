#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.hpp"
#include "cli/description.hpp"
#include "cli/progress_bar.hpp"
#include "cli/scenario_file.hpp"
#include "cli/summary.hpp"
#include "core/error.hpp"
#include "core/format/jobs_result_format.hpp"
#include "core/format/out_folder.hpp"
#include "core/format/result_format.hpp"
#include "core/io/files.hpp"
#include "sim/simulate.hpp"
#include "viz/report/run_report.hpp"

namespace gputwin {
namespace {

Simulation simulate_file(const Scenario& scenario, const RunArguments& arguments, std::ostream& log) {
  ProgressBar bar(log, is_terminal(log));
  try {
    return simulate(scenario, {.fold = !arguments.unfolded,
                               .timeline = arguments.folder.has_value(),
                               .on_progress = [&](double done) { bar.show(done); },
                               .timeline_size = {arguments.timeline_gpus}});
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", arguments.scenario.path, error.what()));
  }
}

}  // namespace

void print_warnings(const std::vector<std::string>& warnings, std::ostream& log) {
  for (const std::string& warning : warnings) log << "warning: " << printable(warning, warning.size()) << '\n';
}

void run_command(const RunArguments& arguments, std::ostream& out, std::ostream& log) {
  const Scenario scenario = load_scenario(arguments.scenario);
  std::vector<OutputFile> files;
  if (arguments.folder) files.push_back(resolved_scenario_file(scenario, arguments.scenario.path, *arguments.folder));
  const Simulation simulation = simulate_file(scenario, arguments, log);
  const Json result = write_result(simulation.result);
  if (arguments.folder && simulation.timeline) {
    viz::JobTimes times;
    if (const auto* jobs = std::get_if<JobsResult>(&simulation.result.figures)) {
      const auto& list = std::get<JobList>(scenario.workload);
      files.push_back({"jobs.csv", write_jobs_csv(*jobs, list, scenario.cluster)});
      times = viz::times_of(*jobs, list);
    }
    std::ranges::move(viz::run_files(result, *simulation.timeline, times), std::back_inserter(files));
    write_files(*arguments.folder, files);
    // That of an earlier run would pass for this one's.
    if (std::error_code ignored;
        !std::holds_alternative<JobList>(scenario.workload) && has_own_jobs_csv(*arguments.folder))
      std::filesystem::remove(std::filesystem::path(*arguments.folder) / "jobs.csv", ignored);
  }
  out << (arguments.scenario.json ? result.indented()
                                  : describe_workload(scenario) + "\n" + summarize(simulation.result))
      << std::flush;
  print_warnings(simulation.result.warnings, log);
  if (arguments.folder) log << written_text(files, *arguments.folder);
}

}  // namespace gputwin
