#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "formats/output/fingerprint.hpp"

namespace gputwin::inline formats {

// These know gputwin's files by their content alone, which is all that a folder without a manifest has.

bool is_resolved_scenario(const Fingerprint& file);
bool is_result(const Fingerprint& file);
bool is_measured_result(const Fingerprint& file);

/// Tells whether the file is what gputwin writes under its name. Most count only beside the record of the
/// command that wrote them, as a copy that lies alone is one that someone keeps or works on.
bool is_recognised(const std::filesystem::path& file);
/// Gives the names of the files that `is_recognised` knows.
std::vector<std::string> recognised_names();
/// Tells whether the file changed after the record of its command, which is written last.
bool is_newer_than_its_record(const std::filesystem::path& file);

/// Gives the bytes at the start of a regular file, as they are.
std::string opening_of(const std::filesystem::path& file, std::size_t most_bytes);

}  // namespace gputwin::inline formats
