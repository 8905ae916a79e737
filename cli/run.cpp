#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/description.hpp"
#include "cli/progress_bar.hpp"
#include "formats/output/output_folder.hpp"
#include "formats/result_format.hpp"
#include "formats/scenario_format.hpp"
#include "formats/summary.hpp"
#include "sim/simulate.hpp"
#include "viz/report/run_report.hpp"
#include "workloads/jobs/format/jobs_result_format.hpp"

namespace gputwin::cli {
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

void run_command(const RunArguments& arguments, std::ostream& out, std::ostream& log) {
  const Scenario scenario = open_scenario(arguments.scenario.path, arguments.scenario.overrides);
  std::optional<OutputFolder> folder;
  std::vector<OutputFile> files;
  if (arguments.folder) {
    const ScenarioArguments& source = arguments.scenario;
    FolderUse use = use_for_run(FolderKind::simulation, scenario, source.path, !source.overrides.empty());
    folder.emplace(*arguments.folder, use);
    files = std::move(use.known);
  }
  const Simulation simulation = simulate_file(scenario, arguments, log);
  const Json result = write_result(simulation.result);
  // The files are written before anything is printed, so that a closed pipe does not cost them.
  std::ostringstream written;
  if (folder && simulation.timeline) {
    viz::JobTimes times;
    if (const auto* jobs = std::get_if<JobsResult>(&simulation.result.figures)) {
      const auto& list = std::get<JobList>(scenario.workload);
      files.push_back({"jobs.csv", write_jobs_csv(*jobs, list, scenario.cluster)});
      times = viz::times_of(*jobs, list);
    }
    std::ranges::move(viz::run_files(result, *simulation.timeline, times), std::back_inserter(files));
    folder->replace(files, written);
  }
  if (arguments.scenario.json) {
    out << result.indented();
  } else {
    out << misfit_text(simulation.result) << describe_workload(scenario) << '\n' << summarize(simulation.result);
  }
  out.flush();
  print_warnings(simulation.result.warnings, log);
  log << written.str();
}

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
