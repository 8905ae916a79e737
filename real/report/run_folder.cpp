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
#include "formats/output/recognition.hpp"
#include "formats/output/single_output.hpp"
#include "formats/result_format.hpp"
#include "viz/report/run_report.hpp"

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

// A run that fails must neither destroy the result before it, nor leave that to be taken for its own. Its jobs must not
// find the checkpoints of earlier ones, and what a job's command wrote is never deleted.

constexpr const char* aside_folder = "earlier-result";
constexpr const char* jobs_folder = "jobs";
constexpr const char* mark = ".made-by-gputwin";

bool is_there(const fs::path& path) {
  std::error_code missing;
  return fs::exists(fs::symlink_status(path, missing));
}

bool is_marked(const fs::path& folder) { return is_there(folder / mark); }

/// Lists the names in a marked folder, less the mark.
std::vector<std::string> contents_of(const fs::path& folder) {
  std::vector<std::string> names;
  if (!is_marked(folder)) return names;
  for (const fs::path& entry : fs::directory_iterator(folder)) {
    if (entry.filename() != mark) names.push_back(entry.filename());
  }
  return names;
}

std::string free_keeping_place(const fs::path& folder) {
  for (int number = 1;; ++number) {
    if (std::string name = fmt::format("earlier-run-{}", number); !is_there(folder / name)) return name;
  }
}

void move_folder(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::rename(from, to, error);
  if (error) {
    throw InputError(
        fmt::format("{}: cannot move this to {} ({}); choose another --out", shown(from), shown(to), error.message()));
  }
}

void tell_kept(const fs::path& place, std::ostream& log) {
  log << fmt::format("Kept the earlier run in {}, with all that its jobs or you wrote\n", shown(place));
}

void keep_earlier_result(const fs::path& folder, std::ostream& log) {
  const fs::path place = folder / free_keeping_place(folder);
  move_folder(folder / aside_folder, place);
  tell_kept(place, log);
}

void move_run(const OwnFiles& files, const std::string& place, const OutputFile& scenario, std::ostream& log) {
  const fs::path& folder = files.folder();
  std::vector<std::pair<std::string, std::string>> moves;
  for (const std::string& name : files.names({scenario})) moves.emplace_back(name, fs::path(place) / name);
  write_files(folder / place, {{mark, ""}});
  // The ranks may be about to read scenario.json, so it is copied and then replaced.
  std::vector<OutputFile> scenarios{scenario};
  if (holds_data(folder / scenario.name))
    scenarios.push_back({fs::path(place) / scenario.name, opening_of(folder / scenario.name, std::string::npos)});
  files.write(scenarios, log);
  files.move(moves, log);
  if (is_marked(folder / jobs_folder)) move_folder(folder / jobs_folder, folder / place / jobs_folder);
}

/// Throws InputError if the run needs a subfolder whose name the user has taken.
void check_subfolders(const fs::path& folder, bool has_jobs) {
  const auto check = [&](const char* name) {
    if (!is_there(folder / name) || is_marked(folder / name)) return;
    throw InputError(fmt::format("{}: the run would replace this, which gputwin did not make; choose another --out",
                                 shown(folder / name)));
  };
  if (has_jobs) check(jobs_folder);
  if (holds_data(folder / "result.json")) check(aside_folder);
}

/// Moves the files of the folder's run into `earlier-result/` if it has a result, or else into `earlier-run-N/` if its
/// jobs had started. The coming run's `scenario` takes the place of that run's.
void set_earlier_run_aside(const OwnFiles& files, const OutputFile& scenario, std::ostream& log) {
  const fs::path& folder = files.folder();
  if (holds_data(folder / "result.json")) {
    if (is_marked(folder / aside_folder)) keep_earlier_result(folder, log);
    move_run(files, aside_folder, scenario, log);
  } else if (!contents_of(folder / jobs_folder).empty()) {
    const std::string place = free_keeping_place(folder);
    move_run(files, place, scenario, log);
    tell_kept(folder / place, log);
  } else {
    files.write({scenario}, log);
  }
}

/// Removes `earlier-result/`. If it holds anything that gputwin did not write, it becomes `earlier-run-N/`.
void drop_earlier_result(const OwnFiles& files, std::ostream& log) {
  const fs::path aside = files.folder() / aside_folder;
  if (!is_marked(aside)) return;
  std::vector<std::string> names;
  for (const std::string& name : contents_of(aside)) names.push_back(fs::path(aside_folder) / name);
  if (!std::ranges::all_of(names, [&](const std::string& name) { return files.owns(name); })) {
    keep_earlier_result(files.folder(), log);
    return;
  }
  files.remove(names);
  std::error_code ignored;
  fs::remove(aside / mark, ignored);
  fs::remove(aside, ignored);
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
  std::vector<OutputFile> files = viz::run_files(scenario_, result, report.timeline);
  files.push_back(run_json(0, ""));
  files_.write(files, log);
  drop_earlier_result(files_, log);
  out << (options_.json ? write_result(result).indented() : title_text(result.name) + summarize(result, report.details))
      << std::flush;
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

void make_jobs_folder(const fs::path& folder) { write_files(folder / jobs_folder, {{mark, ""}}); }

}  // namespace gputwin::real
