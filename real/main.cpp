#include <CLI/CLI.hpp>

#include <csignal>
#include <iostream>

#include "base/io/command_line.hpp"
#include "base/io/quantity_text.hpp"
#include "base/overloaded.hpp"
#include "base/stopwatch.hpp"
#include "formats/scenario_format.hpp"
#include "real/dispatch/dispatcher.hpp"
#include "real/failure.hpp"
#include "real/launch/launcher.hpp"
#include "real/session/rendezvous.hpp"

namespace gputwin::real {
namespace {

Seconds parse_timeout(const std::string& text) {
  try {
    const auto timeout = parse_quantity<Seconds>(text);
    if (timeout < Seconds(0.5)) throw InputError("give at least 500ms");
    return timeout;
  } catch (const InputError& error) {
    throw InputError("--timeout " + printable(text) + ": " + error.what());
  }
}

/// Gives nothing if the user only asked for help.
std::optional<Options> parse(int argc, char** argv) {
  Options options{.arguments = {argv + 1, argv + argc}};
  std::string folder;
  std::string backend = "cuda";
  std::string timeout = "2min";
  std::string preempt = "suspend";
  CLI::App app("Runs a scenario on hardware and measures it. It works on random data, and trains no model.",
               "gputwin real");
  add_scenario_option(app, options.scenario);
  app.add_option("--out", folder, "Write the result, the timeline, a report, the scenario and run.json here")
      ->type_name("DIR")
      ->required();
  app.add_option("--backend", backend, "GPUs or CPU cores")
      ->check(CLI::IsMember({"cuda", "cpu"}))
      ->capture_default_str();
  add_set_option(app, options.overrides);
  app.add_option("--warm-up", options.repetition.warm_up, "Steps that are not timed")
      ->check(CLI::Range(0, 1000))
      ->capture_default_str();
  app.add_option("--repeats", options.repetition.repeats, "Steps that are timed")
      ->check(CLI::Range(1, 1'000'000'000))
      ->capture_default_str();
  app.add_option("--timeout", timeout, "End the run when no rank has got anything done for this long")
      ->type_name("TIME")
      ->capture_default_str();
  app.add_flag("--json", options.json, "Print one JSON document and nothing else");
  app.add_option("--progress", options.repetition.progress_file, "Count the steps in this file, and keep no timeline")
      ->type_name("FILE");
  app.add_option("--preempt", preempt, "Jobs: what becomes of a preempted command")
      ->check(CLI::IsMember({"suspend", "restart"}))
      ->capture_default_str();
  app.add_option("--host-core", options.host_core, "Jobs on CPUs: the OpenBLAS kernels of a job without a device")
      ->capture_default_str();
  app.footer(
      "Example: gputwin real real/cpu-data-equal --backend cpu --out out\n"
      "On several nodes, start it once for each GPU with mpirun or srun.");
  if (!parse_arguments(app, argc, argv)) return std::nullopt;
  if (folder.empty()) throw InputError("--out is empty; name a folder");
  options.folder = folder;
  options.suspends = preempt == "suspend";
  options.backend = backend == "cpu" ? BackendKind::cpu : BackendKind::cuda;
  options.timeout = parse_timeout(timeout);
  return options;
}

[[noreturn]] void refuse_replay(const Options& options) {
  throw InputError(options.scenario + ": replay: a recorded run cannot be run again; `gputwin run` re-times it");
}

int run_workload(const Scenario& scenario, const Options& options) {
  const Overloaded executors{
      [&](const Training& /*training*/) { return run_on_ranks(scenario, options, std::cout, std::cerr); },
      [&](const CollectiveBenchmark& /*benchmark*/) { return run_on_ranks(scenario, options, std::cout, std::cerr); },
      [&](const JobList& list) { return dispatch_jobs(scenario, list, options, std::cout, std::cerr); },
      [&](const TraceReplay& /*replay*/) -> int { refuse_replay(options); }};
  return std::visit(executors, scenario.workload);
}

int run(int argc, char** argv) {
  const auto options = parse(argc, argv);
  if (!options) return 0;
  const ScenarioFile file(options->scenario, options->overrides);
  // Reading a replay would read its traces too, which may take long or fail.
  if (file.root().has("replay")) refuse_replay(*options);
  const Scenario scenario = file.read();
  note_interrupts();

  const int status = run_workload(scenario, *options);
  if (!std::cout.flush()) throw InputError("cannot write to standard output; check where it leads");
  return status;
}

/// Most errors strike every rank alike. The first reports them, and its launcher then ends the others as they linger.
bool reports_errors() {
  if (launched_identity().value_or(Identity{}).rank == 0) return true;
  for (const Stopwatch watch; !interrupted() && watch.elapsed() < Seconds(5);) sleep_for(Seconds(0.02));
  return !interrupted();
}

}  // namespace
}  // namespace gputwin::real

int main(int argc, char** argv) {
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  try {
    return gputwin::real::run(argc, argv);
  } catch (const std::exception& error) {
    if (gputwin::real::reports_errors()) std::cerr << "error: " << error.what() << '\n';
    return gputwin::real::status_of(error);
  }
}
