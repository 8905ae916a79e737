#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/io/field.hpp"
#include "formats/scenario.hpp"
#include "workloads/jobs/format/job_list_format.hpp"

namespace gputwin::inline formats {

/// Each override is KEY=VALUE with a dotted key. A value that names an existing file counts from the current folder.
Scenario load_scenario(const std::filesystem::path& path, const std::vector<std::string>& overrides = {},
                       const JobReaders& readers = {});
Scenario read_scenario(const Field& field, const JobReaders& readers = {});
/// With every default spelt out and every file taken in, so that it runs anywhere to the same result.
Json write_scenario(const Scenario& scenario);

}  // namespace gputwin::inline formats
