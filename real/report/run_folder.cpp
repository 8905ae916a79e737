#include "real/report/run_folder.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <climits>
#include <ctime>

#include "core/error.hpp"
#include "core/format/out_folder.hpp"
#include "real/launch/process.hpp"
#include "real/report/earlier_result.hpp"

namespace gputwin::real {
namespace fs = std::filesystem;
namespace {

constexpr int run_version = 1;

std::string utc_now() { return fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))); }

std::string system_name() {
  utsname names{};
  return uname(&names) == 0 ? fmt::format("{} {} {}", names.sysname, names.release, names.machine) : "";
}

/// Only what tunes the libraries: the rest may hold secrets.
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

}  // namespace

RunFolder::RunFolder(const Scenario& scenario, const Options& options)
    : scenario_(scenario), options_(options), started_(utc_now()) {}

void RunFolder::open() const {
  const OutputFile resolved = resolved_scenario_file(scenario_, options_.scenario, options_.folder);
  set_earlier_result_aside(options_.folder);
  write_files(options_.folder, {resolved, account(std::nullopt, "")});
}

void RunFolder::note_devices(const std::vector<Seat>& seats, const std::vector<DeviceInfo>& devices) {
  devices_ = Json::array();
  for (int rank = 0; rank < std::ssize(seats); ++rank) {
    const Seat& seat = seats[rank];
    Json entry = Json::object({{"rank", rank},
                               {"gpu", scenario_.cluster.gpu_name(seat.gpu)},
                               {"host", seat.host},
                               {"ordinal", seat.ordinal}});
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

OutputFile RunFolder::account(std::optional<int> status, const std::string& error) const {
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
  const std::string result = report.result.indented();
  std::vector<OutputFile> files = report.more_files;
  std::ranges::move(viz::run_files(report.result, report.timeline, report.job_times), std::back_inserter(files));
  files.push_back(account(0, ""));
  write_files(options_.folder, files);
  drop_earlier_result(options_.folder);
  const std::string title = scenario_.name.empty() ? "" : printable(scenario_.name, 200) + "\n\n";
  out << (options_.json ? result : title + report.summary) << std::flush;
  for (const std::string& warning : report.warnings) log << "warning: " << printable(warning, warning.size()) << '\n';
  log << written_text(files, options_.folder);
}

void RunFolder::close(int status, const std::string& error) const {
  try {
    write_files(options_.folder, {account(status, error)});
  } catch (const InputError&) {
    return;
  }
}

std::optional<int> RunFolder::recorded_status() const {
  const auto status = Field::of_file(options_.folder / "run.json").find("exit_status");
  return status ? std::optional(status->integer(0, UCHAR_MAX)) : std::nullopt;
}

}  // namespace gputwin::real
