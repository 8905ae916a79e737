#include <iostream>
#include <memory>

#include "cli/commands.hpp"
#include "cli/scenario_options.hpp"

namespace gputwin::cli {
namespace {

void add_import_command(CLI::App& calibrate) {
  const auto arguments = std::make_shared<ImportArguments>();
  CLI::App* command = calibrate.add_subcommand("import", "Build a profile, and a cluster, from other tools' output");
  command->add_option("FILE", arguments->files, "Logs, configuration files and profiles; each one's kind is detected")
      ->required();
  command->add_option("-o,--output", arguments->profile, "Write the profile here")->type_name("PROFILE.json");
  command->add_option("--cluster", arguments->cluster, "Write the cluster that the files describe here")
      ->type_name("CLUSTER.json");
  command->add_option("--collective", arguments->collective, "The operation of logs that do not show theirs")
      ->type_name("OP");
  command
      ->add_option("--gpu", arguments->gpus, "The GPU where the files name none, or a stand-in for one of their types")
      ->type_name("[TYPE=]NAME")
      ->allow_extra_args(false);
  command->add_option("--ranks", arguments->ranks, "The ranks of logs whose Rank lines were cut")->type_name("N");
  command->add_option("--nodes", arguments->nodes, "The nodes of such logs, and of files that name no host")
      ->type_name("N");
  command->add_option("--nics", arguments->nics, "The NICs in each node")->type_name("N");
  command->add_option("--nic-bandwidth", arguments->nic_bandwidth, "The rating of each NIC")->type_name("RATE");
  command->add_option("--network", arguments->network, "infiniband, roce, efa, slingshot or ethernet")
      ->type_name("KIND");
  command->add_flag("--json", arguments->json, "Print one JSON document and nothing else");
  command->footer(
      "Example: gputwin calibrate import all_reduce_*.log slurm.conf -o site.profile.json --cluster site.json");
  command->callback([arguments] { import_command(*arguments, std::cout, std::cerr); });
}

void add_fit_command(CLI::App& calibrate) {
  const auto arguments = std::make_shared<FitArguments>();
  CLI::App* command = calibrate.add_subcommand("fit", "Fit the software's efficiency to one measured step time");
  add_scenario_arguments(*command, arguments->scenario);
  command->add_option("--step-time", arguments->step_time, "The measured step of the run that the scenario describes")
      ->type_name("TIME")
      ->required();
  command->add_option("-o,--output", arguments->profile, "Write the profile here")
      ->type_name("PROFILE.json")
      ->required();
  command->footer("Example: gputwin calibrate fit mixed-equal --step-time 38s -o ours.profile.json");
  command->callback([arguments] { fit_command(*arguments, std::cout, std::cerr); });
}

void add_validate_command(CLI::App& app, int& exit_status) {
  const auto arguments = std::make_shared<ValidateArguments>();
  CLI::App* command = app.add_subcommand("validate", "Compare a prediction with a measurement");
  add_scenario_arguments(*command, arguments->scenario);
  command->add_option("MEASURED", arguments->measured,
                      "A folder of `gputwin real`, nccl-tests logs, or profiler traces");
  command->add_option("--step-time", arguments->step_time, "A measured step, in place of those")->type_name("TIME");
  command->add_option("--tolerance", arguments->tolerance, "Exit with 1 beyond this error; 10% by default");
  command->add_option("--out", arguments->folder, "Write validation.json and report.html here")->type_name("DIR");
  command->footer("Example: gputwin validate mixed-equal --step-time 35s");
  command->callback(
      [arguments, &exit_status] { exit_status = validate_command(*arguments, std::cout, std::cerr) ? 0 : 1; });
}

}  // namespace

void add_calibration_commands(CLI::App& app, int& exit_status) {
  CLI::App* calibrate = app.add_subcommand("calibrate", "Make a profile of one cluster")->require_subcommand(1);
  calibrate->footer("Example: gputwin calibrate import all_reduce.log -o site.profile.json");
  // Its options are those of the program that it hands over to.
  calibrate->add_subcommand("measure", "Measure this machine's devices and links");
  add_import_command(*calibrate);
  add_fit_command(*calibrate);
  add_validate_command(app, exit_status);
}

}  // namespace gputwin::cli
