#pragma once

#include <filesystem>
#include <string>

namespace gputwin::inline base {

/// Finds the shipped scenarios from where the running program lies. Throws MissingComponent without them.
std::filesystem::path examples_folder();
/// Gives the file of the example of this name, such as `plan/stragglers`. Any other name, or a real file's, stays as it
/// is.
std::string example_or_path(const std::string& name);

}  // namespace gputwin::inline base
