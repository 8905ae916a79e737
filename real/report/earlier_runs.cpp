#include "real/report/earlier_runs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "formats/output/recognition.hpp"

namespace gputwin::real {
namespace fs = std::filesystem;
namespace {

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

}  // namespace

void check_subfolders(const fs::path& folder, bool has_jobs) {
  const auto check = [&](const char* name) {
    if (!is_there(folder / name) || is_marked(folder / name)) return;
    throw InputError(fmt::format("{}: the run would replace this, which gputwin did not make; choose another --out",
                                 shown(folder / name)));
  };
  if (has_jobs) check(jobs_folder);
  if (holds_data(folder / "result.json")) check(aside_folder);
}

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

void make_jobs_folder(const fs::path& folder) { write_files(folder / jobs_folder, {{mark, ""}}); }

}  // namespace gputwin::real
