#include <fmt/format.h>

#include <cstdlib>
#include <iostream>
#include <stdexcept>

#include "base/io/environment.hpp"
#include "base/overloaded.hpp"
#include "base/transformed.hpp"
#include "formats/scenario_format.hpp"
#include "real/failure.hpp"
#include "real/launch/launcher.hpp"
#include "real/launch/preflight.hpp"
#include "real/launch/supervisor.hpp"
#include "real/rank/rank.hpp"
#include "real/survey/survey.hpp"

namespace gputwin::real {
namespace fs = std::filesystem;
namespace {

/// A launcher that binds GPUs to tasks shows each rank only its own.
int ordinal_of(const RankPlacement& placement, const Cluster& cluster, const Backend& backend) {
  const auto devices = std::ssize(backend.list());
  if (devices == 1) return 0;
  if (placement.ordinal < devices) return placement.ordinal;
  throw MissingComponent(
      fmt::format("{} is device {} of its host, which shows {}; ask the launcher for all the node's GPUs",
                  cluster.gpu_name(placement.gpu), placement.ordinal, devices));
}

void check_devices(const Rank& rank, const fs::path& session) {
  const DeviceInfo own = rank.device.info();
  if (rank.task.survey.checks_devices) check_device_is(own, rank.gpu_type(), "this");
  const std::vector<DeviceInfo> devices = transformed(rank.rendezvous.share(encode(own)), decode<DeviceInfo>);
  if (rank.task.rank == 0) write_atomically(session_file::devices(session), encode(devices));
  for (int other = 0; other < rank.task.rank && !own.id.empty(); ++other) {
    if (devices[other].id == own.id)
      throw MissingComponent(fmt::format("rank {} has the same GPU; give each rank its own", other));
  }
}

RankRecord run_work(const Rank& rank) {
  if (!rank.task.survey.folder.empty()) return run_survey(rank);
  const Overloaded runners{
      [&](const Training& training) { return run_training(rank, training); },
      [&](const CollectiveBenchmark& benchmark) { return run_collective(rank, benchmark); },
      [](const JobList& /*list*/) -> RankRecord { throw std::logic_error("jobs do not run on ranks"); },
      [](const TraceReplay& /*replay*/) -> RankRecord { throw std::logic_error("a replay does not run on ranks"); }};
  return std::visit(runners, rank.scenario.workload);
}

/// `device` outlives a failure, since freeing what a transfer still uses would wait for the other ranks.
void run_task(const fs::path& session, int number, Heartbeat& heartbeat, const Backend& backend,
              std::unique_ptr<Device>& device) {
  const auto task = decode<Task>(read_if_present(session_file::task(session, number)).value_or(""));
  const Scenario scenario = read_scenario({Json::parse(task.scenario, "scenario.json"), "scenario.json"});
  Rendezvous rendezvous(session, {number, static_cast<int>(task.placements.size())}, [&] { heartbeat.wait(); });
  heartbeat.begin("opening its device");
  device = backend.open(ordinal_of(task.placements[number], scenario.cluster, backend), heartbeat);
  const Rank rank{task, scenario, *device, rendezvous, heartbeat};
  check_devices(rank, session);
  RankRecord record = run_work(rank);
  record.cores = usable_cores();
  heartbeat.begin("finishing");
  write_atomically(session_file::record(session, number), encode(record));
  device->disconnect();
}

int run_watched(const fs::path& session, int number, int heartbeat_descriptor, const Backend& backend) {
  Heartbeat heartbeat(heartbeat_descriptor);
  std::unique_ptr<Device> device;
  try {
    run_task(session, number, heartbeat, backend, device);
    return 0;
  } catch (const std::exception& error) {
    write_atomically(session_file::error(session, number), fmt::format("{} {}", status_of(error), error.what()));
    // No destructor may wait for ranks that will never answer.
    std::_Exit(status_of(error));
  }
}

int test_devices(const Backend& backend) {
  Heartbeat heartbeat;
  const auto devices = std::ssize(backend.list());
  for (int ordinal = 0; ordinal < devices; ++ordinal) {
    const auto device = backend.open(ordinal, heartbeat);
    const int kernels = self_test(*device);
    std::cout << fmt::format("{}: {} kernels give the right numbers\n", device->info().name, kernels);
  }
  return 0;
}

}  // namespace

int rank_main(const std::vector<std::string>& arguments, const Backend& backend) {
  try {
    const std::string verb = arguments.empty() ? "" : arguments[0];
    if (verb == "run" && arguments.size() == 4)
      return run_watched(arguments[1], std::stoi(arguments[2]), std::stoi(arguments[3]), backend);
    if (verb == "self-test") return test_devices(backend);
    if (verb != "devices")
      throw InputError("`gputwin real` starts this program. By hand it takes `devices` or `self-test`");
    std::cout << encode(backend.list()) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return status_of(error);
  }
}

}  // namespace gputwin::real
