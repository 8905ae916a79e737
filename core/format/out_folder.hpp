#pragma once

#include <filesystem>

#include "core/io/files.hpp"
#include "core/scenario.hpp"

namespace gputwin {

/// The scenario.json for the folder of `--out`. It may be written over itself, but a file that a person wrote would
/// lose its comments and form: if that is the `source`, this throws InputError. So it does for jobs where the folder
/// has someone's own jobs.csv.
OutputFile resolved_scenario_file(const Scenario& scenario, const std::filesystem::path& source,
                                  const std::filesystem::path& folder);

/// Whether there is a jobs.csv that gputwin wrote. One that it did not is probably a trace.
bool has_own_jobs_csv(const std::filesystem::path& folder);

/// The line that tells the user what is where.
std::string written_text(const std::vector<OutputFile>& files, const std::filesystem::path& folder);

}  // namespace gputwin
