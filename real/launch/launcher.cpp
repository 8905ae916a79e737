#include "real/launch/launcher.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <list>
#include <sstream>

#include "base/stopwatch.hpp"
#include "formats/scenario_format.hpp"
#include "real/failure.hpp"
#include "real/launch/preflight.hpp"
#include "real/launch/supervisor.hpp"
#include "real/report/report.hpp"
#include "real/report/run_folder.hpp"

namespace gputwin::real {
namespace fs = std::filesystem;
namespace {

/// This variable is set for the supervisors that we start ourselves. They leave their status in run.json and exit with
/// 0, which keeps mpirun from adding its own account of a failure.
constexpr const char* own_supervisor = "GPUTWIN_OWN_SUPERVISOR";

void clear_rendezvous_folder(const Options& options) { clear_sessions(rendezvous_folder(options.folder)); }

Command rank_command(const Scenario& scenario, const Options& options, const Task& task, const fs::path& session) {
  Command command{
      .words = {rank_program(options.backend), "run", session, std::to_string(task.rank)},
      .prints_to_errors = true,
      .environment = environment_for(options.backend, scenario.cluster.type_of(task.placements[task.rank].gpu))};
  const auto* benchmark = std::get_if<CollectiveBenchmark>(&scenario.workload);
  if (benchmark != nullptr && benchmark->algorithm && benchmark->algorithm != Algorithm::direct) {
    constexpr auto nccl_names = std::to_array({"Ring", "Tree", "NVLS,NVLSTree"});
    command.environment["NCCL_ALGO"] = nccl_names.at(static_cast<std::size_t>(*benchmark->algorithm));
  }
  return command;
}

int supervise(const Scenario& scenario, const Options& options, Identity identity, RunFolder& folder, std::ostream& out,
              std::ostream& log) {
  const Session session = open_session(rendezvous_folder(options.folder), identity, options.timeout);
  const Task task{write_scenario(scenario).compact(), options.repetition, identity.rank,
                  placements_for(scenario, options, session.hosts), options.survey};
  Supervision supervision{.session = session.folder, .identity = identity, .timeout = options.timeout};
  for (int rank = 0; rank < identity.ranks; ++rank)
    supervision.names.push_back(rank_name(rank, task.placements[rank], scenario.cluster));
  write_atomically(session_file::task(session.folder, identity.rank), encode(task));
  const auto failure = supervise_rank(rank_command(scenario, options, task, session.folder), supervision);
  if (failure && !failure->reports) return failure->status;
  if (!failure && identity.rank > 0) return 0;

  const auto devices = read_if_present(session_file::devices(session.folder));
  folder.note_devices(task.placements, devices ? decode<std::vector<DeviceInfo>>(*devices) : std::vector<DeviceInfo>());
  if (failure) {
    log << "error: " << failure->message << '\n' << std::flush;
    folder.close(failure->status, failure->message);
    return failure->status;
  }
  std::vector<RankRecord> records(identity.ranks);
  for (int rank = 0; rank < identity.ranks; ++rank) {
    records[rank] = decode<RankRecord>(read_if_present(session_file::record(session.folder, rank)).value_or(""));
  }
  clear_rendezvous_folder(options);
  if (options.survey.folder.empty()) {
    folder.publish(make_report(scenario, options, task.placements, records), out, log);
  } else {
    folder.close(0, "");
  }
  return 0;
}

/// CUDA ranks need nothing of MPI, so they are plain children.
std::vector<Command> supervisor_commands(const Options& options, int ranks) {
  Command supervisor{.words = {program_beside(options.survey.folder.empty() ? "gputwin-real" : "gputwin-measure")},
                     .environment = {{own_supervisor, "1"}}};
  supervisor.words.insert(supervisor.words.end(), options.arguments.begin(), options.arguments.end());
  if (options.backend == BackendKind::cuda) {
    std::vector<Command> commands(ranks, supervisor);
    for (int rank = 0; rank < ranks; ++rank) {
      commands[rank].environment.insert(
          {{"GPUTWIN_RANK", std::to_string(rank)}, {"GPUTWIN_RANKS", std::to_string(ranks)}});
    }
    return commands;
  }
  if (!is_on_path("mpirun"))
    throw MissingComponent("several CPU ranks need mpirun; install Open MPI (Debian: openmpi-bin)");
  std::vector<std::string> mpirun{"mpirun", "-n", std::to_string(ranks), "--oversubscribe", "--bind-to", "none"};
  mpirun.insert(mpirun.end(), {"--host", fmt::format("localhost:{}", ranks)});
  if (geteuid() == 0) mpirun.emplace_back("--allow-run-as-root");
  supervisor.words.insert(supervisor.words.begin(), mpirun.begin(), mpirun.end());
  // On one machine only shared memory is needed, and looking for fabrics takes longer than the rest of the start.
  Environment defaults{
      {"OMPI_MCA_pml", "ob1"}, {"OMPI_MCA_btl", "self,vader"}, {"OMPI_MCA_orte_allowed_exit_without_sync", "1"}};
  std::erase_if(defaults, [](const auto& entry) { return environment_variable(entry.first.c_str()).has_value(); });
  supervisor.environment.merge(defaults);
  return {supervisor};
}

/// Waits until all have ended, one has failed or the user interrupts. Returns what went wrong, if anything.
std::string await_supervisors(std::list<ProcessTree>& supervisors) {
  for (; !interrupted(); sleep_for(Seconds(0.005))) {
    bool all_ended = true;
    for (int rank = 0; ProcessTree & supervisor : supervisors) {
      const auto ending = supervisor.ending();
      if (ending && !ending->succeeded()) {
        const std::string name = supervisors.size() > 1 ? fmt::format("the supervisor of rank {}", rank) : "mpirun";
        return name + " " + ending->text();
      }
      all_ended = all_ended && ending.has_value();
      ++rank;
    }
    if (all_ended) break;
  }
  return "";
}

int launch(const Options& options, int ranks, const RunFolder& folder) {
  std::list<ProcessTree> supervisors;
  for (const Command& command : supervisor_commands(options, ranks)) supervisors.emplace_back(command);
  const std::string trouble = await_supervisors(supervisors);
  for (const ProcessTree& supervisor : supervisors) supervisor.terminate();
  for (ProcessTree& supervisor : supervisors) supervisor.wait(Seconds(5));
  supervisors.clear();
  clear_rendezvous_folder(options);
  check_interrupt();
  if (!trouble.empty()) throw RunFailure(trouble);
  if (const auto status = folder.recorded_status()) return *status;
  throw RunFailure("the ranks ended without a result");
}

int run_as_supervisor(const Scenario& scenario, const Options& options, Identity identity, std::ostream& out,
                      std::ostream& log) {
  // If the launcher is killed outright, the rank must not live on.
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  const bool own = environment_variable(own_supervisor).has_value();
  RunFolder folder(scenario, options);
  if (identity.rank == 0 && !own) folder.open(log);
  try {
    std::ostringstream errors;
    const int status = supervise(scenario, options, identity, folder, out, own ? errors : log);
    // Our launcher tells of an interrupt itself.
    if (!interrupted()) log << errors.str();
    return own ? 0 : status;
  } catch (const std::exception& error) {
    if (own && interrupted()) return 0;
    if (identity.rank == 0) folder.close(status_of(error), error.what());
    throw;
  }
}

}  // namespace

bool leads_the_run() {
  return !environment_variable(own_supervisor) && launched_identity().value_or(Identity{}).rank == 0;
}

int run_on_ranks(const Scenario& scenario, const Options& options, std::ostream& out, std::ostream& log) {
  if (const auto identity = launched_identity()) {
    check_scenario(scenario, options);
    return run_as_supervisor(scenario, options, *identity, out, log);
  }
  RunFolder folder(scenario, options);
  folder.open(log);
  try {
    const auto ranks = static_cast<int>(check_this_machine(scenario, options).size());
    if (ranks > 1) return launch(options, ranks, folder);
    const int status = supervise(scenario, options, {}, folder, out, log);
    clear_rendezvous_folder(options);
    return status;
  } catch (const std::exception& error) {
    folder.close(status_of(error), error.what());
    throw;
  }
}

}  // namespace gputwin::real
