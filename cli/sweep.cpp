#include "cli/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "base/error.hpp"
#include "base/io/environment.hpp"
#include "cli/option_values.hpp"
#include "cli/progress_bar.hpp"
#include "cli/reports.hpp"
#include "cli/sweep_summary.hpp"
#include "formats/scenario_format.hpp"
#include "formats/summary.hpp"
#include "study/sweep/comparison_format.hpp"
#include "study/sweep/matrix_format.hpp"
#include "study/sweep/slurm.hpp"

namespace gputwin::cli {
namespace {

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

}  // namespace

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

bool sweep_task_command(int task, int tasks) { return study::run_array_task(task, tasks, own_program()); }

}  // namespace gputwin::cli
