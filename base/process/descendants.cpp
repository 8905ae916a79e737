#include "base/process/descendants.hpp"

#include <fmt/format.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace gputwin::inline base {
namespace {

/// Gives the fields of /proc/PID/stat that follow the name: the state, the parent, and so on.
std::vector<std::string> status_of_process(pid_t process) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), line);
  std::istringstream words(line.substr(line.rfind(')') + 1));
  return {std::istream_iterator<std::string>(words), {}};
}

constexpr std::size_t parent_field = 1;
constexpr std::size_t start_field = 19;

/// A process's number may be reused, but not with the same start time.
struct Descendant {
  pid_t pid = 0;
  std::string started;
};

std::vector<Descendant> descendants_of(pid_t ancestor) {
  std::multimap<std::string, Descendant> children;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    const std::vector<std::string> status = status_of_process(std::stoi(name));
    if (status.size() > start_field)
      children.emplace(status[parent_field], Descendant{std::stoi(name), status[start_field]});
  }
  std::vector<Descendant> found{{ancestor}};
  for (std::size_t next = 0; next < found.size(); ++next) {
    while (const auto child = children.extract(std::to_string(found[next].pid))) found.push_back(child.mapped());
  }
  return {found.begin() + 1, found.end()};
}

}  // namespace

void signal_descendants(pid_t ancestor, int signal) {
  for (const auto& [pid, started] : descendants_of(ancestor)) {
    const std::vector<std::string> status = status_of_process(pid);
    if (status.size() > start_field && status[start_field] == started) kill(pid, signal);
  }
}

bool is_stopped(pid_t process) {
  const std::vector<std::string> status = status_of_process(process);
  return !status.empty() && status.front() == "T";
}

}  // namespace gputwin::inline base
