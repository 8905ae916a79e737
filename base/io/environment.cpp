#include "base/io/environment.hpp"

#include <unistd.h>

#include <cstdlib>
#include <sstream>

namespace gputwin::inline base {

Environment whole_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    const std::size_t equals = assignment.find('=');
    if (equals != std::string_view::npos)
      environment.emplace(assignment.substr(0, equals), assignment.substr(equals + 1));
  }
  return environment;
}

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

bool is_on_path(std::string_view program) {
  std::istringstream folders(environment_variable("PATH").value_or(""));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (access((std::filesystem::path(folder) / program).c_str(), X_OK) == 0) return true;
  }
  return false;
}

}  // namespace gputwin::inline base
