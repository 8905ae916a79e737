#include "core/format/out_folder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <climits>
#include <fstream>

#include "core/error.hpp"
#include "core/format/jobs_result_format.hpp"
#include "core/format/scenario_format.hpp"

namespace gputwin {

bool is_someones_own(const std::filesystem::path& path) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing) || std::filesystem::is_empty(path, missing)) return false;
  constexpr auto opening = std::to_array<std::string_view>(
      {"{", R"(  "version": )", R"(  "name": )", R"(  "seed": )", R"(  "cluster": {)", R"(    "nodes": [)", "      {"});
  std::ifstream file(path);
  std::string line;
  return !std::ranges::all_of(
      opening, [&](std::string_view start) { return std::getline(file, line) && line.starts_with(start); });
}

OutputFile resolved_scenario_file(const Scenario& scenario, const std::filesystem::path& source,
                                  const std::filesystem::path& folder) {
  OutputFile file{"scenario.json", write_scenario(scenario).indented()};
  std::error_code missing;
  const auto refuse = [&](const std::filesystem::path& own) {
    throw InputError(
        fmt::format("{}: --out {} would replace this file; choose another folder", own.string(), folder.string()));
  };
  if (std::filesystem::equivalent(source, folder / file.name, missing) && read_text_file(source) != file.text)
    refuse(source);
  // With no result beside it, a resolved scenario is a copy that someone works on.
  const auto has = [&](const std::string& name) { return std::filesystem::is_regular_file(folder / name, missing); };
  const bool is_copy = has(file.name) && !has("result.json") && !has("run.json") && !has("status.json") &&
                       read_text_file(folder / file.name) != file.text;
  if (is_copy || is_someones_own(folder / file.name)) refuse(folder / file.name);
  const std::filesystem::path jobs = folder / "jobs.csv";
  if (std::holds_alternative<JobList>(scenario.workload) && std::filesystem::is_regular_file(jobs, missing) &&
      !has_own_jobs_csv(folder))
    refuse(jobs);
  return file;
}

bool has_own_jobs_csv(const std::filesystem::path& folder) {
  std::error_code missing;
  std::string header;
  return std::filesystem::is_regular_file(folder / "jobs.csv", missing) &&
         std::getline(std::ifstream(folder / "jobs.csv"), header) && header.starts_with(jobs_csv_first_columns);
}

std::string written_text(const std::vector<OutputFile>& files, const std::filesystem::path& folder) {
  std::vector<std::string_view> names;
  names.reserve(files.size());
  for (const OutputFile& file : files) names.emplace_back(file.name);
  const std::string place = printable(folder.string(), PATH_MAX);
  const bool has_timeline = std::ranges::count(names, "timeline.json") > 0;
  return fmt::format("Wrote {} to {}{}\n", fmt::join(names, ", "), place,
                     has_timeline ? "; `gputwin view " + place + "` shows the timeline" : "");
}

}  // namespace gputwin
