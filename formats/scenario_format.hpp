#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/io/field.hpp"
#include "formats/scenario.hpp"

namespace gputwin::inline formats {

/// Each override is KEY=VALUE with a dotted key. A value that names an existing file counts from the current folder.
Scenario open_scenario(const std::filesystem::path& path, const std::vector<std::string>& overrides = {});
/// Reads what a scenario file would hold. The paths in it start from `folder`.
Scenario make_scenario(Json document, const std::filesystem::path& folder = {});
Scenario read_scenario(const Field& field);
/// The scenario without what a run on hardware cannot see: the notes of guesses, the hosts' power, and whether the
/// attention kernel and the costs of a start were stated. Two that run the same are then written the same.
Scenario as_it_runs(Scenario scenario);
/// With every default spelt out and every file taken in, so that it runs anywhere to the same result.
Json write_scenario(const Scenario& scenario);

}  // namespace gputwin::inline formats
