#pragma once

#include <filesystem>
#include <string>

namespace gputwin::inline base {

/// The shipped scenarios, found from where the running program lies. Throws MissingComponent without them.
std::filesystem::path examples_folder();
/// The file of the example of this name, such as `plan/stragglers`, unless there is none or a file has that name.
std::string example_or_path(const std::string& name);

}  // namespace gputwin::inline base
