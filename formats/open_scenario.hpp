#pragma once

#include "formats/scenario_format.hpp"

namespace gputwin::inline formats {

// Scenarios of any workload: with every trace reader, and the registry of policies.

/// Each override is KEY=VALUE, as after --set.
Scenario open_scenario(const std::filesystem::path& path, const std::vector<std::string>& overrides = {});
/// From what a scenario file would hold. The paths in it start from `folder`.
Scenario make_scenario(Json document, const std::filesystem::path& folder = {});
/// The scenario without what a run on hardware cannot see: the notes of guesses, the hosts' power, and whether the
/// attention kernel and the costs of a start were stated. Two that run the same are then written the same.
Scenario as_it_runs(Scenario scenario);

}  // namespace gputwin::inline formats
