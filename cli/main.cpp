#include <CLI/CLI.hpp>

#include <iostream>

#include "base/io/command_line.hpp"
#include "cli/commands.hpp"
#include "cli/scenario_options.hpp"

namespace {

constexpr int bad_input = 2;

int dispatch(int argc, char** argv) {
  CLI::App app("Simulates training on clusters of mixed GPUs.", "gputwin");
  app.set_version_flag("--version", "gputwin " GPUTWIN_VERSION);
  app.require_subcommand(0, 1);
  app.footer("Example: gputwin run mixed-equal");

  gputwin::cli::RunArguments run;
  CLI::App* command = app.add_subcommand("run", "Simulate a scenario and print a summary");
  gputwin::cli::add_scenario_arguments(*command, run.scenario);
  command
      ->add_option("--out", run.folder, "Write the result, the scenario, the timeline, a report and any jobs.csv here")
      ->type_name("DIR");
  command
      ->add_option("--timeline-gpus", run.timeline_gpus, "How many GPUs the timeline shows; its spans grow with them")
      ->check(CLI::Range(1, gputwin::TimelineSize::most_gpus))
      ->capture_default_str();
  command->add_flag("--no-fold", run.unfolded, "Simulate every stage, even those that are provably alike");
  command->footer("Example: gputwin run mixed-equal --set training.plan.recompute=full --out out");
  command->callback([&] { gputwin::cli::run_command(run, std::cout, std::cerr); });

  gputwin::cli::ScenarioArguments check;
  command = app.add_subcommand("check", "Validate a scenario and print it as understood");
  gputwin::cli::add_scenario_arguments(*command, check);
  command->footer("Example: gputwin check mixed-balanced");
  command->callback([&] { gputwin::cli::check_command(check, std::cout, std::cerr); });

  std::string starter = "scenario.json";
  command = app.add_subcommand("init", "Write a starter scenario");
  command->add_option("FILE", starter, "It must not exist yet")->capture_default_str();
  command->footer("Example: gputwin init && gputwin run scenario.json");
  command->callback([&] { gputwin::cli::init_command(starter, std::cerr); });

  gputwin::cli::ListArguments list;
  command = app.add_subcommand("list", "Show what is built in");
  command->add_option("TOPIC", list.topic, "What to show")
      ->type_name("{gpus,nodes,models,frameworks,policies,constants,examples}")
      ->required();
  command->add_flag("--json", list.json, "Print one JSON document, with the source of each figure");
  command->footer("Example: gputwin list gpus");
  command->callback([&] { gputwin::cli::list_command(list, std::cout); });

  int exit_status = 0;
  gputwin::cli::add_plan_command(app, exit_status);
  gputwin::cli::add_sweep_command(app, exit_status);
  gputwin::cli::add_sweep_task_command(app, exit_status);
  gputwin::cli::add_calibration_commands(app, exit_status);

  // Their options are those of the programs that they hand over to.
  app.add_subcommand("real", "Run a scenario on this machine's GPUs or CPU cores, and measure it");
  app.add_subcommand("view", "Open runs, or a scenario, in the timeline viewer");
  gputwin::cli::hand_over_if_asked({argv + 1, argv + argc});

  if (!gputwin::parse_arguments(app, argc, argv)) return 0;
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return bad_input;
  }
  return exit_status;
}

}  // namespace

int main(int argc, char** argv) {
  return gputwin::exit_status_of([&] { return dispatch(argc, argv); });
}
