#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/io/field.hpp"
#include "formats/scenario.hpp"

namespace gputwin::inline formats {

/// Each override is KEY=VALUE with a dotted key. A value that names an existing file counts from the current folder.
Scenario open_scenario(const std::filesystem::path& path, const std::vector<std::string>& overrides = {});
/// Reads what a scenario file would hold. The paths in it start from `folder`.
Scenario make_scenario(Json document, const std::filesystem::path& folder = {});
/// `cluster_file` stands for the file that the scenario names as its cluster, where that has been opened already.
Scenario read_scenario(const Field& field, const std::optional<Field>& cluster_file = std::nullopt);
/// Spells every default out and takes every file in, so that the scenario runs anywhere to the same result.
Json write_scenario(const Scenario& scenario);
/// Gives the JSON Schema of a scenario file, which comes from the tables that read one.
Json scenario_schema();

}  // namespace gputwin::inline formats
