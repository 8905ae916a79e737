#include "real/rank/rank.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "base/io/host.hpp"
#include "formats/scenario_format.hpp"
#include "real/failure.hpp"
#include "real/launch/backends.hpp"
#include "real/launch/keeper.hpp"
#include "real/rank/collective_runner.hpp"
#include "real/rank/self_test.hpp"
#include "real/rank/training_runner.hpp"
#include "real/survey/survey.hpp"

namespace gputwin::real {
namespace fs = std::filesystem;
namespace {

/// A launcher that binds GPUs to tasks shows each rank only its own.
int ordinal_of(const Seat& seat, const Cluster& cluster, const Backend& backend) {
  const auto devices = std::ssize(backend.list());
  if (devices == 1) return 0;
  if (seat.ordinal < devices) return seat.ordinal;
  throw MissingComponent(
      fmt::format("{} is device {} of its host, which shows {}; ask the launcher for all the node's GPUs",
                  cluster.gpu_name(seat.gpu), seat.ordinal, devices));
}

void check_devices(const Rank& rank, const fs::path& session) {
  const DeviceInfo own = rank.device.info();
  if (rank.task.survey.checks_devices) check_device_is(own, rank.scenario.cluster.type_of(rank.seat().gpu), "this");
  std::vector<DeviceInfo> devices;
  for (const std::string& text : rank.meeting.share(encode(own))) devices.push_back(decode<DeviceInfo>(text));
  if (rank.task.rank == 0) write_note(note::devices(session), encode(devices));
  for (int other = 0; other < rank.task.rank && !own.id.empty(); ++other) {
    if (devices[other].id == own.id)
      throw MissingComponent(fmt::format("rank {} has the same GPU; give each rank its own", other));
  }
}

RankRecord run_work(const Rank& rank) {
  if (!rank.task.survey.folder.empty()) return run_survey(rank);
  if (const auto* training = std::get_if<Training>(&rank.scenario.workload)) return run_training(rank, *training);
  return run_collective(rank, std::get<CollectiveBenchmark>(rank.scenario.workload));
}

/// `device` outlives a failure, since freeing what a transfer still uses would wait for the other ranks.
void run_task(const fs::path& session, int number, Pulse& pulse, const Backend& backend,
              std::unique_ptr<Device>& device) {
  const auto task = decode<Task>(read_note(note::task(session, number)).value_or(""));
  const Scenario scenario = read_scenario({Json::parse(task.scenario, "scenario.json"), "scenario.json"});
  Meeting meeting(session, {number, static_cast<int>(task.seats.size())}, [&] { pulse.wait(); });
  pulse.begin("opening its device");
  device = backend.open(ordinal_of(task.seats[number], scenario.cluster, backend), pulse);
  const Rank rank{task, scenario, *device, meeting, pulse};
  check_devices(rank, session);
  RankRecord record = run_work(rank);
  record.cores = usable_cores();
  pulse.begin("finishing");
  write_note(note::record(session, number), encode(record));
  device->disconnect();
}

int run_watched(const fs::path& session, int number, int pulse_descriptor, const Backend& backend) {
  Pulse pulse(pulse_descriptor);
  std::unique_ptr<Device> device;
  try {
    run_task(session, number, pulse, backend, device);
    return 0;
  } catch (const std::exception& error) {
    write_note(note::error(session, number), fmt::format("{} {}", status_of(error), error.what()));
    // No destructor may wait for ranks that will never answer.
    std::_Exit(status_of(error));
  }
}

int test_devices(const Backend& backend) {
  Pulse pulse;
  const auto devices = std::ssize(backend.list());
  for (int ordinal = 0; ordinal < devices; ++ordinal) {
    const auto device = backend.open(ordinal, pulse);
    const int kernels = self_test(*device);
    std::cout << fmt::format("{}: {} kernels give the right numbers\n", device->info().name, kernels);
  }
  return 0;
}

}  // namespace

std::vector<int> Rank::ranks_of_gpus() const {
  std::vector<int> ranks(scenario.cluster.gpus.size(), -1);
  for (int rank = 0; rank < std::ssize(task.seats); ++rank) ranks[task.seats[rank].gpu] = rank;
  return ranks;
}

Group Rank::everyone() const {
  Group ranks = ranks_of_gpus();
  std::erase(ranks, -1);
  return ranks;
}

Bytes Rank::available_memory() const {
  const bool shared = scenario.cluster.type_of(seat().gpu).architecture == Architecture::cpu;
  const Bytes own = device.free_memory() / (shared ? seat().neighbours : 1);
  // No rank allocates before all have looked.
  meeting.share("");
  return own;
}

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
