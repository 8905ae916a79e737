#include "base/io/examples.hpp"

#include "base/error.hpp"
#include "base/io/environment.hpp"

namespace gputwin::inline base {
namespace fs = std::filesystem;
namespace {

/// Looks in the installed place and in a build folder, and gives an empty path if neither has them.
fs::path find_examples() {
  for (const char* place : {"../share/gputwin/scenarios", "examples"}) {
    std::error_code missing;
    fs::path folder = fs::canonical(program_beside(place), missing);
    if (!missing) return folder;
  }
  return {};
}

}  // namespace

fs::path examples_folder() {
  fs::path folder = find_examples();
  if (folder.empty())
    throw MissingComponent("share/gputwin/scenarios is not beside this program's folder; install gputwin whole");
  return folder;
}

std::string example_or_path(const std::string& name) {
  std::error_code missing;
  if (fs::path(name).is_absolute() || (fs::exists(name, missing) && !fs::is_directory(name, missing))) return name;
  const fs::path folder = find_examples();
  const fs::path example = folder / (name + ".json");
  return !folder.empty() && fs::is_regular_file(example, missing) ? example.string() : name;
}

}  // namespace gputwin::inline base
