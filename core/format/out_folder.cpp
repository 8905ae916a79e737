#include "core/format/out_folder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <climits>

#include "core/error.hpp"
#include "core/format/scenario_format.hpp"

namespace gputwin {

OutputFile resolved_scenario_file(const Scenario& scenario, const std::filesystem::path& source,
                                  const std::filesystem::path& folder) {
  OutputFile file{"scenario.json", write_scenario(scenario).indented()};
  std::error_code missing;
  if (std::filesystem::equivalent(source, folder / file.name, missing) && read_text_file(source) != file.text) {
    throw InputError(
        fmt::format("{}: --out {} would replace this file; choose another folder", source.string(), folder.string()));
  }
  return file;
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
