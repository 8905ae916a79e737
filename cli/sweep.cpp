#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <set>

#include "base/error.hpp"
#include "base/io/environment.hpp"
#include "cli/commands.hpp"
#include "cli/progress_bar.hpp"
#include "cli/sweep_summary.hpp"
#include "formats/result_format.hpp"
#include "formats/scenario_format.hpp"
#include "study/sweep/comparison.hpp"
#include "study/sweep/matrix.hpp"
#include "study/sweep/slurm.hpp"

namespace gputwin::cli {
namespace {

struct SweepArguments {
  /// Its path may be that of a matrix file.
  ScenarioArguments scenario;
  std::string folder;
  std::vector<std::string> axes;
  std::optional<int> seeds;
  std::vector<std::string> metrics;
  std::optional<int> jobs;
  std::optional<std::string> timeout;
  bool real = false;
  std::optional<std::string> backend;
  std::vector<std::string> real_options;
  bool slurm = false;
  std::vector<std::string> slurm_options;
};

/// The command line adds to a matrix file, and wins where both say something.
study::Matrix matrix_of(const SweepArguments& arguments) {
  study::Matrix matrix = study::load_matrix(arguments.scenario.path);
  const std::vector<std::string>& overrides = arguments.scenario.overrides;
  matrix.assignments.insert(matrix.assignments.end(), overrides.begin(), overrides.end());
  for (const std::string& assignment : overrides) {
    const std::size_t equals = assignment.find('=');
    const std::string key(trimmed(std::string_view(assignment).substr(0, equals)));
    if (std::ranges::count(matrix.axes, key, &study::Axis::name) > 0)
      matrix.set_axis({key, {{assignment.substr(equals + 1), {assignment}}}});
  }
  std::set<std::string> varied;
  if (arguments.seeds) varied.insert("seed");
  for (const std::string& text : arguments.axes) {
    study::Axis axis = study::parse_axis(text);
    if (varied.contains(axis.name)) {
      throw InputError(fmt::format("--vary {}: this key is varied twice; list its values once", printable(text)));
    }
    varied.insert(axis.name);
    matrix.set_axis(std::move(axis));
  }
  if (arguments.seeds) matrix.set_axis(study::seed_axis(*arguments.seeds));
  if (!arguments.metrics.empty()) matrix.metrics = arguments.metrics;
  if (matrix.axes.empty()) {
    throw InputError(fmt::format("{}: nothing varies; add --vary KEY=A,B or --seeds N", arguments.scenario.path));
  }
  return matrix;
}

study::SweepSettings settings_for(const SweepArguments& arguments, const study::Matrix& matrix) {
  study::SweepSettings settings{.folder = arguments.folder,
                                .program = own_program(),
                                .at_once = arguments.jobs,
                                .timeout = option_time("--timeout", arguments.timeout)};
  if (arguments.slurm) settings.slurm = arguments.slurm_options;
  if (arguments.real) {
    auto& options = settings.real.emplace(arguments.real_options);
    if (arguments.backend) options.push_back("--backend=" + *arguments.backend);
  }
  settings.resolve = [&matrix](const std::vector<std::string>& assignments) {
    return open_scenario(matrix.scenario.string(), assignments);
  };
  return settings;
}

std::string title_of(const study::Matrix& matrix, const std::vector<study::VariantOutcome>& outcomes) {
  std::string name;
  for (const study::VariantOutcome& outcome : outcomes) {
    if (outcome.result && name.empty() && outcome.result->has("name")) name = (*outcome.result)["name"].text();
  }
  return name.empty() ? matrix.scenario.filename().string() : name;
}

/// Returns false if a variant failed.
bool sweep_command(const SweepArguments& arguments, std::ostream& out, std::ostream& log) {
  const study::Matrix matrix = matrix_of(arguments);
  // Clp loads OpenBLAS, whose threads spin on every core as a program starts, and hold up the other variants.
  if (!arguments.real) setenv("OPENBLAS_NUM_THREADS", "1", 0);
  std::optional<ProgressBar> bar(std::in_place, log, is_terminal(log), std::chrono::seconds(0));
  study::SweepSettings settings = settings_for(arguments, matrix);
  const auto restart_bar = [&] { bar.emplace(log, is_terminal(log), std::chrono::seconds(0)); };
  settings.on_progress = [&](double done) { bar->show(done); };
  settings.on_news = [&](const std::string& news) {
    restart_bar();
    log << news << '\n';
  };
  study::Sweep sweep(matrix, settings);
  settings.on_progress(0);
  const std::vector<study::VariantOutcome> outcomes = sweep.run();
  restart_bar();

  const study::Comparison comparison = compare_outcomes(matrix, outcomes);
  sweep.write_tables(write_summary_csv(comparison), write_runs_csv(matrix, outcomes, comparison),
                     sweep_page(title_of(matrix, outcomes), comparison, warnings_of_variants(outcomes)).html(), log);
  out << (arguments.scenario.json ? write_comparison(matrix, outcomes, comparison).indented()
                                  : summarize_comparison(comparison))
      << std::flush;
  print_warnings(comparison.warnings, log);
  print_warnings(warnings_of_variants(outcomes), log);
  log << tally_of(outcomes, arguments.folder);
  return std::ranges::all_of(outcomes, [](const study::VariantOutcome& outcome) { return outcome.result.has_value(); });
}

}  // namespace

void add_sweep_command(CLI::App& app, int& exit_status) {
  constexpr int most_seeds = 100'000;
  const auto sweep = std::make_shared<SweepArguments>();
  CLI::App& command = *app.add_subcommand("sweep", "Run a matrix of variants and compare them");
  add_scenario_option(command, sweep->scenario.path, "A scenario's or a matrix's JSON file");
  add_repeated(command, "--vary", sweep->axes, "A key and its values; several make every combination")
      ->type_name("KEY=A,B,...");
  command.add_option("--out", sweep->folder, "Gets a folder for each variant, summary.csv, runs.csv and report.html")
      ->required()
      ->type_name("DIR");
  command.add_option("--seeds", sweep->seeds, "Repeat with the seeds 1 to N, for means and confidence intervals")
      ->check(CLI::Range(1, most_seeds));
  add_repeated(command, "--metric", sweep->metrics, "Result keys to show, by their dotted paths")
      ->delimiter(',')
      ->type_name("KEY,...");
  command.add_option("--timeout", sweep->timeout, "Fail a variant that runs longer than this")->type_name("T");
  CLI::Option* real = command.add_flag("--real", sweep->real, "Run each variant on hardware, one at a time");
  command.add_option("--backend", sweep->backend, "Of gputwin real")
      ->check(CLI::IsMember({"cuda", "cpu"}))
      ->needs(real);
  add_repeated(command, "--real-option", sweep->real_options, "For gputwin real: --real-option=--repeats=9")
      ->needs(real);
  CLI::Option* slurm = command.add_flag("--slurm", sweep->slurm, "Submit the variants as a job array and collect it");
  add_repeated(command, "--slurm-option", sweep->slurm_options, "For sbatch: --slurm-option=--time=30")->needs(slurm);
  add_study_options(command, sweep->scenario, sweep->jobs);
  command.footer("Example: gputwin sweep mixed-equal --vary training.plan.tp=1,2,4,8 --out out");
  command.callback([sweep, &exit_status] { exit_status = sweep_command(*sweep, std::cout, std::cerr) ? 0 : 1; });
}

/// Only a sweep's batch script calls it, so the help leaves it out.
void add_sweep_task_command(CLI::App& app, int& exit_status) {
  const auto task = std::make_shared<std::pair<int, int>>();
  CLI::App& command = *app.add_subcommand("sweep-task")->group("");
  command.add_option("TASK", task->first)->required()->check(CLI::NonNegativeNumber);
  command.add_option("TASKS", task->second)->required()->check(CLI::PositiveNumber);
  command.callback(
      [task, &exit_status] { exit_status = study::run_array_task(task->first, task->second, own_program()) ? 0 : 1; });
}

}  // namespace gputwin::cli
