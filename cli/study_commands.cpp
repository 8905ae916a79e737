#include <CLI/CLI.hpp>

#include <iostream>
#include <memory>

#include "base/io/command_line.hpp"
#include "cli/plan.hpp"
#include "cli/sweep.hpp"

namespace gputwin::cli {
namespace {

constexpr int most_jobs = 4096;
constexpr int most_seeds = 100'000;

void add_common_options(CLI::App& command, ScenarioArguments& scenario, std::optional<int>& jobs) {
  add_set_option(command, scenario.overrides);
  command.add_flag("--json", scenario.json, "Print one JSON document and nothing else");
  command.add_option("-j,--jobs", jobs, "How many to run at once; by default one for each core")
      ->check(CLI::Range(1, most_jobs));
}

void add_plan_command(CLI::App& app, int& exit_status) {
  const auto plan = std::make_shared<PlanArguments>();
  CLI::App& command = *app.add_subcommand("plan", "Search for the best training plan; the plan keys given stay fixed");
  add_scenario_option(command, plan->scenario.path);
  command.add_option("--objective", plan->objective, "What to lower: time (the default), cost or energy");
  command.add_option("--deadline", plan->deadline, "The longest that the whole run may take, such as 7d")
      ->type_name("T");
  command.add_option("--budget", plan->budget, "The most that the whole run may cost")->type_name("N");
  command.add_option("-o,--output", plan->output, "Write the best plan's scenario here")->type_name("BEST.json");
  command.add_option("--out", plan->folder, "Write the best plan's run and launch files, plans.json and a report here")
      ->type_name("DIR");
  command
      .add_option("--for", plan->launcher,
                  "megatron, deepspeed, torchrun, or any software; by default the scenario's framework")
      ->type_name("NAME");
  command
      .add_option("--memory-margin", plan->memory_margin,
                  "The share of each GPU's memory to leave free, such as 5%; by default the error of the prediction")
      ->type_name("SHARE");
  add_repeated(command, "--without", plan->without,
               "Do not use batch-shares, layer-cuts, placement, stage-shapes or leaving-out")
      ->delimiter(',')
      ->type_name("NAME,...");
  command.add_option("--time-limit", plan->time_limit, "Stop after this long, with the best so far")->type_name("T");
  command.add_option("--effort", plan->effort, "Multiplies the estimates and simulations; 1 by default")
      ->check(CLI::Range(0.01, 1000.0));
  command.add_option("--top", plan->top, "How many plans to list; 5 by default")->check(CLI::Range(1, 100));
  add_common_options(command, plan->scenario, plan->jobs);
  command.footer("Example: gputwin plan plan/two-generations -o best.json");
  command.callback([plan, &exit_status] { exit_status = plan_command(*plan, std::cout, std::cerr) ? 0 : 1; });
}

void add_sweep_command(CLI::App& app, int& exit_status) {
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
  add_common_options(command, sweep->scenario, sweep->jobs);
  command.footer("Example: gputwin sweep mixed-equal --vary training.plan.tp=1,2,4,8 --out out");
  command.callback([sweep, &exit_status] { exit_status = sweep_command(*sweep, std::cout, std::cerr) ? 0 : 1; });
}

/// Only a sweep's batch script calls it, so the help leaves it out.
void add_sweep_task_command(CLI::App& app, int& exit_status) {
  const auto task = std::make_shared<std::pair<int, int>>();
  CLI::App& command = *app.add_subcommand("sweep-task")->group("");
  command.add_option("TASK", task->first)->required()->check(CLI::NonNegativeNumber);
  command.add_option("TASKS", task->second)->required()->check(CLI::PositiveNumber);
  command.callback([task, &exit_status] { exit_status = sweep_task_command(task->first, task->second) ? 0 : 1; });
}

}  // namespace

void add_study_commands(CLI::App& app, int& exit_status) {
  add_plan_command(app, exit_status);
  add_sweep_command(app, exit_status);
  add_sweep_task_command(app, exit_status);
}

}  // namespace gputwin::cli
