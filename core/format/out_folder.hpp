#pragma once

#include <filesystem>

#include "core/io/files.hpp"
#include "core/scenario.hpp"

namespace gputwin {

/// Whether a file is there that does not open as the resolved scenarios do which gputwin writes.
bool is_someones_own(const std::filesystem::path& path);

/// The scenario.json for the folder of `--out`. This throws InputError if it would change the `source`, or replace
/// someone's own scenario.json or jobs.csv.
OutputFile resolved_scenario_file(const Scenario& scenario, const std::filesystem::path& source,
                                  const std::filesystem::path& folder);

/// Whether there is a jobs.csv that gputwin wrote. One that it did not is probably a trace.
bool has_own_jobs_csv(const std::filesystem::path& folder);

/// The line that tells the user what is where.
std::string written_text(const std::vector<OutputFile>& files, const std::filesystem::path& folder);

}  // namespace gputwin
