// `gputwin calibrate measure` hands over to this program, which needs no SimGrid.

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <numeric>

#include "base/io/command_line.hpp"
#include "base/io/environment.hpp"
#include "base/io/files.hpp"
#include "base/process/command.hpp"
#include "calibrate/fit/fit_profile.hpp"
#include "calibrate/measure/devices.hpp"
#include "calibrate/profile_file.hpp"
#include "formats/output/own_files.hpp"
#include "formats/output/single_output.hpp"
#include "formats/scenario_format.hpp"
#include "hardware/catalogue/catalogue.hpp"
#include "hardware/catalogue/profile_format.hpp"
#include "hardware/format/cluster_format.hpp"
#include "real/failure.hpp"
#include "real/launch/launcher.hpp"
#include "real/launch/preflight.hpp"
#include "real/options.hpp"
#include "real/survey/survey.hpp"

namespace gputwin::calibrate {
namespace {

namespace fs = std::filesystem;

struct MeasureOptions {
  /// The other ranks start with these arguments, as they were given.
  std::vector<std::string> arguments;
  std::string profile;
  std::optional<std::string> cluster;
  real::BackendKind backend = real::BackendKind::cuda;
  bool quick = false;
  bool json = false;
  bool shows_progress = false;
};

/// Without a file, the cluster has a node for each rank that a launcher started, or else this machine's GPUs or two of
/// its cores.
Json cluster_for(const MeasureOptions& options, const real::Options& run) {
  if (options.cluster) {
    Cluster given = read_cluster(Field::of_file(*options.cluster));
    given.calibration.clear();
    return write_cluster(given);
  }
  const bool cuda = options.backend == real::BackendKind::cuda;
  int count = std::min(2, usable_cores());
  if (const auto identity = real::launched_identity()) {
    count = identity->ranks;
  } else if (cuda) {
    count = static_cast<int>(real::list_devices(options.backend, run.timeout).size());
  }
  // Any GPU will do: a survey takes each device's name from the device.
  return Json::object(
      {{"nodes", Json::array().push(Json::object({{"gpu", cuda ? "A100" : "cpu"}, {"count", count}}))}});
}

/// Ranks are started for a workload, so this is the least one that uses every device.
Scenario scenario_for(const Json& cluster, const std::string& origin) {
  const Json model = Json::object({{"layers", 1}, {"hidden", 8}, {"heads", 1}, {"vocab", 8}, {"context", 8}});
  const Json training = Json::object(
      {{"model", model}, {"precision", "fp32"}, {"global_batch", read_cluster({cluster, origin}).gpu_count()}});
  return read_scenario({Json::object({{"cluster", cluster}, {"training", training}}), origin});
}

/// A GPU that is at its power limit in most GEMMs will be there in training too.
void accept_usual_throttling(Measurement& taken, std::vector<std::string>& notes) {
  if (2 * std::ranges::count(taken.samples, "throttled", &Sample::flag) <= std::ssize(taken.samples)) return;
  for (Sample& sample : taken.samples) sample.flag.clear();
  notes.push_back(fmt::format("device {} of {} was throttled in most {} samples, so those are used",
                              taken.device.value_or(0), fmt::join(taken.hosts, ","), name_of(taken.kind)));
}

Profile profile_of(const std::vector<std::vector<Measurement>>& by_device) {
  Profile profile;
  for (const auto& device : by_device) {
    for (Measurement taken : device) {
      for (std::string& name : taken.gpus) {
        if (const GpuType* gpu = catalogue::find_gpu(name)) name = gpu->name;
      }
      accept_usual_throttling(taken, profile.notes);
      profile.measurements.push_back(std::move(taken));
    }
  }
  return profile;
}

/// Orders the measurements by the cluster's GPUs. The ranks of one host are in the order of their devices.
std::vector<std::vector<Measurement>> in_cluster_order(std::vector<std::vector<Measurement>> by_rank,
                                                       const Cluster& cluster) {
  std::vector<std::string> hosts;
  for (const auto& own : by_rank) {
    if (own.empty()) return by_rank;
    hosts.push_back(own.front().hosts.front());
  }
  std::vector<GpuId> gpus(hosts.size());
  std::iota(gpus.begin(), gpus.end(), 0);
  const std::vector<real::RankPlacement> placements = real::place_ranks(cluster, gpus, hosts);
  std::vector<std::vector<Measurement>> by_gpu(placements.size());
  for (std::size_t rank = 0; rank < placements.size(); ++rank) by_gpu[placements[rank].gpu] = std::move(by_rank[rank]);
  return by_gpu;
}

/// A survey writes these two files. Only the process that leads it takes them.
struct Outputs {
  explicit Outputs(const MeasureOptions& options)
      : profile(options.profile, FileKind::profile),
        slowdowns_path(fs::path(options.profile).replace_extension(".slowdowns.csv")),
        slowdowns(slowdowns_path, FileKind::slowdowns) {}

  SingleOutput profile;
  fs::path slowdowns_path;
  SingleOutput slowdowns;
};

void publish(const std::vector<std::vector<Measurement>>& by_device, const Cluster& cluster, bool whole,
             const MeasureOptions& options, const Outputs& outputs, std::ostream& out, std::ostream& log) {
  Profile measured = profile_of(by_device);
  if (measured.measurements.empty()) return;
  const std::vector<DeviceSlowdown> slowdowns = slowdowns_of(by_device);
  std::ranges::copy(straggler_notes(slowdowns), std::back_inserter(measured.notes));
  if (options.cluster) keep_links(measured, cluster, ClusterSource::user);
  fit_profile(measured);
  Profile profile = profile_to_extend(options.profile);
  profile.merge(measured);
  outputs.profile.write(profile_text(profile), log);
  out << (options.json ? write_profile(profile).indented() : describe_profile(measured) + '\n') << std::flush;
  log << (whole ? "Wrote the profile " : "Wrote what was measured so far to ") << options.profile << '\n';
  if (slowdowns.size() < 2) return;
  outputs.slowdowns.write(variability_csv(slowdowns), log);
  log << "Wrote each device's slowdown, for \"variability\", to " << outputs.slowdowns_path.string() << '\n';
}

void remove_notes(const fs::path& folder, const Cluster& cluster) {
  std::error_code ignored;
  for (int rank = 0; rank < cluster.gpu_count(); ++rank) fs::remove(real::survey_file(folder, rank), ignored);
}

int survey_visible_devices(const MeasureOptions& options, std::ostream& out, std::ostream& log) {
  std::optional<Outputs> outputs;
  if (real::leads_the_run()) outputs.emplace(options);
  real::Options run{.arguments = options.arguments,
                    .scenario = options.cluster.value_or("this machine"),
                    .folder = options.profile + ".measuring",
                    .backend = options.backend};
  run.survey = {fs::absolute(run.folder).string(), options.quick, options.shows_progress, options.cluster.has_value()};
  note_interrupts();
  int status = 0;
  std::optional<Scenario> scenario;
  try {
    scenario = scenario_for(cluster_for(options, run), run.scenario);
    if (outputs) remove_notes(run.folder, scenario->cluster);
    status = real::run_on_ranks(*scenario, run, out, log);
  } catch (const std::exception& error) {
    if (real::launched_identity().value_or(real::Identity{}).rank == 0) log << "error: " << error.what() << '\n';
    status = real::status_of(error);
  }
  if (!outputs || !scenario) return status;
  const Cluster& cluster = scenario->cluster;
  publish(in_cluster_order(real::collect_survey(run.folder, cluster.gpu_count()), cluster), cluster, status == 0,
          options, *outputs, out, log);
  remove_notes(run.folder, cluster);
  real::clear_sessions(real::rendezvous_folder(run.folder));
  real::clear_drafts(run.folder);
  OwnFiles(run.folder).remove_folder();
  return status;
}

/// Where a launcher or a cluster file says which devices there are, that stands.
std::vector<DeviceSet> sets_to_survey(const MeasureOptions& options) {
  if (options.backend != real::BackendKind::cuda || options.cluster || real::launched_identity()) return {};
  const TemporaryFolder scratch;
  if (run_to_end({{"nvidia-smi", "-L"}, scratch.path(), "list.txt", "log.txt"}, Seconds(60)) != 0) return {};
  return device_sets(read_text_file(scratch.path() / "list.txt"), environment_variable("CUDA_VISIBLE_DEVICES"));
}

/// Writes a profile of whatever was measured, even if the survey ended early. Returns the exit status.
int measure(const MeasureOptions& options, std::ostream& out, std::ostream& log) {
  const std::vector<DeviceSet> sets = sets_to_survey(options);
  if (sets.empty()) return survey_visible_devices(options, out, log);
  std::ostream nowhere(nullptr);
  for (const DeviceSet& set : sets) {
    log << "Measuring " << printable(set.name, 200) << '\n';
    setenv("CUDA_VISIBLE_DEVICES", set.visible.c_str(), 1);
    // Each survey adds to the profile, so the last one's JSON has them all.
    const int status = survey_visible_devices(options, options.json && &set != &sets.back() ? nowhere : out, log);
    if (status != 0) return status;
  }
  return 0;
}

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
