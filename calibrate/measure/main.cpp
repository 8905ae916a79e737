// `gputwin calibrate measure` hands over to this program, which needs no SimGrid.

#include <CLI/CLI.hpp>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "base/io/command_line.hpp"
#include "calibrate/measure/measure.hpp"
#include "real/failure.hpp"

namespace gputwin::calibrate {
namespace {

/// Gives nothing if the user only asked for help.
std::optional<MeasureOptions> parse(int argc, char** argv) {
  MeasureOptions options{.arguments = {argv + 1, argv + argc}, .shows_progress = isatty(STDERR_FILENO) != 0};
  std::string backend = "cuda";
  CLI::App app("Measures this machine's devices and links, and fits a profile to them. It changes no setting.",
               "gputwin calibrate measure");
  app.add_option("-o,--output", options.profile, "Write the profile here")->type_name("PROFILE.json")->required();
  app.add_option("--backend", backend, "GPUs or CPU cores")
      ->check(CLI::IsMember({"cuda", "cpu"}))
      ->capture_default_str();
  app.add_option("--cluster", options.cluster, "Measure the devices of this cluster, in place of all that are found")
      ->type_name("CLUSTER.json");
  app.add_flag("--quick", options.quick, "Fewer shapes and repeats: under a minute");
  app.add_flag("--json", options.json, "Print the profile and nothing else");
  app.add_flag("--show-progress", options.shows_progress)->group("");
  app.footer(
      "Example: gputwin calibrate measure --quick -o site.profile.json\nOn several nodes, start it once for each GPU "
      "with mpirun or srun.");
  if (!parse_arguments(app, argc, argv)) return std::nullopt;
  options.backend = backend == "cpu" ? real::BackendKind::cpu : real::BackendKind::cuda;
  if (options.shows_progress) options.arguments.emplace_back("--show-progress");
  return options;
}

}  // namespace
}  // namespace gputwin::calibrate

int main(int argc, char** argv) {
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  try {
    const auto options = gputwin::calibrate::parse(argc, argv);
    return options ? gputwin::calibrate::measure(*options, std::cout, std::cerr) : 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return gputwin::real::status_of(error);
  }
}
