#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace gputwin::inline base {

using Environment = std::map<std::string, std::string>;

Environment whole_environment();
std::optional<std::string> environment_variable(const char* name);
bool is_on_path(std::string_view program);

inline std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

/// Gives the path that a program has if it lies in the folder of the running one.
inline std::filesystem::path program_beside(std::string_view name) { return own_program().replace_filename(name); }

std::string host_name();
int usable_cores();

/// Finds the shipped scenarios from where the running program lies. Throws MissingComponent without them.
std::filesystem::path examples_folder();
/// Gives the file of the example of this name, such as `plan/stragglers`. Any other name, or a real file's, stays as it
/// is.
std::string example_or_path(const std::string& name);

}  // namespace gputwin::inline base
