#include "real/report/run_folder.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <climits>
#include <ctime>
#include <iostream>

#include "base/error.hpp"
#include "base/io/environment.hpp"
#include "base/overloaded.hpp"
#include "formats/output/single_output.hpp"
#include "formats/result_format.hpp"
#include "formats/summary.hpp"
#include "real/report/earlier_runs.hpp"

namespace gputwin::real {
namespace fs = std::filesystem;
namespace {

constexpr int run_version = 1;

std::string utc_now() { return fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))); }

std::string system_name() {
  utsname names{};
  return uname(&names) == 0 ? fmt::format("{} {} {}", names.sysname, names.release, names.machine) : "";
}

/// Keeps only the variables that tune the libraries, since the rest may hold secrets.
Json tuning_variables() {
  constexpr auto prefixes =
      std::to_array<std::string_view>({"CUBLAS_", "CUDA_", "NCCL_", "OPENBLAS_", "OMPI_MCA_btl", "OMPI_MCA_pml"});
  Json variables = Json::object();
  for (const auto& variable : whole_environment()) {
    if (std::ranges::any_of(prefixes, [&](std::string_view prefix) { return variable.first.starts_with(prefix); })) {
      variables.set(variable.first, variable.second);
    }
  }
  return variables;
}

/// A measurement rests on guesses about what was to run, and on none about the hardware. It runs no framework.
std::vector<std::string> assumed_of_workload(const Scenario& scenario) {
  const Overloaded guesses{[](const Training& training) { return training.assumed; },
                           [](const CollectiveBenchmark& /*benchmark*/) { return Assumptions(); },
                           [](const JobList& list) { return list.assumed; },
                           [](const TraceReplay& /*replay*/) { return Assumptions(); }};
  std::vector<std::string> sentences;
  for (const Assumption& assumption : std::visit(guesses, scenario.workload)) {
    if (assumption.key != "framework") sentences.push_back(assumption.text);
  }
  return sentences;
}

}  // namespace

RunFolder::RunFolder(const Scenario& scenario, const Options& options)
    : scenario_(scenario), options_(options), files_(options.folder), started_(utc_now()) {}

void RunFolder::open(std::ostream& log) {
  const std::string& progress = options_.repetition.progress_file;
  if (!progress.empty()) check_replaceable(progress, FileKind::step_count);
  FolderUse use = use_for_run(FolderKind::measurement, scenario_, options_.scenario, !options_.overrides.empty());
  use.names.emplace_back("run.json");
  claim_.emplace(options_.folder, use);
  check_subfolders(options_.folder, std::holds_alternative<JobList>(scenario_.workload));
  set_earlier_run_aside(files_, use.known.front(), log);
  files_.write({run_json(std::nullopt, "")}, log);
}

void RunFolder::note_devices(const std::vector<RankPlacement>& placements, const std::vector<DeviceInfo>& devices) {
  devices_ = Json::array();
  for (int rank = 0; rank < std::ssize(placements); ++rank) {
    const RankPlacement& placement = placements[rank];
    Json entry = Json::object({{"rank", rank},
                               {"gpu", scenario_.cluster.gpu_name(placement.gpu)},
                               {"host", placement.host},
                               {"ordinal", placement.ordinal}});
    if (rank < std::ssize(devices)) {
      Json software = Json::object();
      for (const auto& [name, version] : devices[rank].software) software.set(name, version);
      entry.set("name", devices[rank].name)
          .set("id", devices[rank].id)
          .set("memory_bytes", devices[rank].memory.value())
          .set("software", software);
    }
    devices_.push(entry);
  }
}

OutputFile RunFolder::run_json(std::optional<int> status, const std::string& error) const {
  std::vector<std::string> command{"gputwin", "real"};
  command.insert(command.end(), options_.arguments.begin(), options_.arguments.end());
  std::error_code unknown;
  return {"run.json",
          Json::object(
              {{"version", run_version},
               {"command", command},
               {"directory", fs::current_path(unknown).string()},
               {"backend", name_of(options_.backend)},
               {"started", started_},
               {"finished", status ? Json(utc_now()) : Json()},
               {"exit_status", status},
               {"error", error.empty() ? Json() : Json(error)},
               {"versions",
                Json::object({{"gputwin", GPUTWIN_VERSION}, {"compiler", __VERSION__}, {"system", system_name()}})},
               {"environment", tuning_variables()},
               {"devices", devices_}})
              .indented()};
}

void RunFolder::publish(const Report& report, std::ostream& out, std::ostream& log) const {
  Result result = report.result;
  result.name = scenario_.name;
  result.assumed = assumed_of_workload(scenario_);
  const Json json = write_result(result);
  std::vector<OutputFile> files = report.more_files;
  std::ranges::move(viz::run_files(json, report.timeline, report.job_times), std::back_inserter(files));
  files.push_back(run_json(0, ""));
  files_.write(files, log);
  drop_earlier_result(files_, log);
  out << (options_.json ? json.indented() : title_text(result.name) + summarize(result, report.details)) << std::flush;
  print_warnings(result.warnings, log);
  log << wrote_text(files, options_.folder);
}

void RunFolder::close(int status, const std::string& error) const {
  try {
    files_.write({run_json(status, error)}, std::cerr);
  } catch (const InputError&) {
    return;
  }
}

std::optional<int> RunFolder::recorded_status() const {
  const auto status = Field::of_file(options_.folder / "run.json").find("exit_status");
  return status ? std::optional(status->integer(0, UCHAR_MAX)) : std::nullopt;
}

}  // namespace gputwin::real
