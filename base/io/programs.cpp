#include "base/io/programs.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>

namespace gputwin::inline base {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (std::size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].data();
  return pointers;
}

}  // namespace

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

pid_t start_program(std::vector<std::string> words, Environment environment, int orphan_signal,
                    const std::function<bool()>& prepare) {
  // The child of a process with threads may not allocate.
  environment.merge(whole_environment());
  std::vector<std::string> assignments;
  for (const auto& [name, value] : environment) assignments.push_back(fmt::format("{}={}", name, value));
  const std::vector<char*> arguments = pointers_to(words);
  const std::vector<char*> variables = pointers_to(assignments);
  const pid_t parent = getpid();
  if (const pid_t child = fork(); child != 0) return child;
  prctl(PR_SET_PDEATHSIG, orphan_signal);
  if (getppid() == parent && dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 && prepare()) {
    execvpe(arguments[0], arguments.data(), variables.data());
  }
  std::perror(arguments[0]);
  _exit(cannot_start_status);
}

}  // namespace gputwin::inline base
