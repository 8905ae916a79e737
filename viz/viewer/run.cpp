#include "viz/viewer/run.hpp"

#include <fmt/format.h>

#include <climits>

#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/io/temporary_folder.hpp"
#include "base/process/command.hpp"
#include "viz/timeline/reader.hpp"

namespace gputwin::viz {
namespace fs = std::filesystem;
namespace {

/// A timeline may be far larger than a scenario, and a resolved job list too large to keep for a few knobs.
constexpr std::uintmax_t largest_scenario = std::uintmax_t{64} << 20U;

bool is_small_file(const fs::path& path) {
  std::error_code missing;
  return fs::file_size(path, missing) <= largest_scenario;
}

std::string last_error_in(const std::string& log) {
  constexpr std::string_view mark = "error: ";
  const std::size_t at = log.starts_with(mark) ? 0 : log.rfind(mark);
  return std::string(trimmed(at == std::string::npos ? log : log.substr(at + mark.size())));
}

}  // namespace

bool is_scenario_file(const fs::path& path) {
  if (!is_small_file(path) || path.extension() == ".gz") return false;
  const std::string text = read_text_file(path);
  return text.find("\"cluster\"") != std::string::npos && text.find("\"traceEvents\"") == std::string::npos &&
         text.find("\"gputwin\":") == std::string::npos;
}

Run load_run(const fs::path& path) {
  std::error_code missing;
  const bool is_folder = fs::is_directory(path, missing);
  const fs::path folder = is_folder ? path : path.parent_path();
  const fs::path timeline_file = is_folder || path.filename() == "result.json" ? folder / "timeline.json" : path;
  if (is_folder && !fs::exists(timeline_file, missing)) {
    throw InputError(fmt::format("{}: there is no timeline.json here; {}", printable(path.string(), PATH_MAX),
                                 fs::exists(folder / "summary.csv", missing)
                                     ? "open this sweep's report.html, or view a variant's scenario.json"
                                     : "give a folder that `gputwin run --out` or `gputwin real` wrote"));
  }
  Run run{.title = printable(path.string(), 200), .timeline = load_timeline_file(timeline_file)};
  // A timeline under another name may be of another run than the files beside it.
  if (timeline_file.filename() != "timeline.json") return run;
  if (fs::exists(folder / "result.json", missing)) run.digest = digest_of(Field::of_file(folder / "result.json"));
  if (const fs::path scenario = folder / "scenario.json"; fs::exists(scenario, missing)) {
    run.source = {fs::absolute(scenario)};
    if (is_small_file(scenario)) run.resolved_scenario = Field::of_file(scenario);
  }
  return run;
}

Run simulate_run(const fs::path& gputwin, const ScenarioSource& source, const std::stop_token& stop) {
  const TemporaryFolder scratch;
  Command command{.words = {gputwin, "run", "--out", scratch.path()},
                  .output_file = scratch.path() / "summary.txt",
                  .error_file = scratch.path() / "log.txt"};
  for (const std::string& assignment : source.overrides) command.words.push_back("--set=" + assignment);
  command.words.insert(command.words.end(), {"--", source.file});
  if (const int status = run_to_end(command, std::nullopt, stop); status != 0) {
    const std::string error = last_error_in(read_text_file(command.error_file));
    if (status == cannot_start_status)
      throw MissingComponent(error + "; the viewer needs gputwin beside it to simulate");
    throw InputError(error.empty() ? fmt::format("the simulation ended with status {}", status) : error);
  }
  Run run = load_run(scratch.path());
  run.title = printable(source.file.filename().string(), 200);
  run.source = source;
  return run;
}

}  // namespace gputwin::viz
