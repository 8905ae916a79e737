#include "base/process/command.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "base/process/child.hpp"

namespace gputwin::inline base {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (std::size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].data();
  return pointers;
}

/// An empty name leaves the stream as it is.
bool redirect(int stream, const std::string& file, int flags) {
  return file.empty() || dup2(open(file.c_str(), flags | O_CLOEXEC, 0666), stream) == stream;
}

bool set_folder_and_streams(const Command& command) {
  constexpr int append = O_WRONLY | O_CREAT | O_APPEND;
  constexpr int replace = O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW;
  if (!redirect(STDIN_FILENO, "/dev/null", O_RDONLY) || !redirect(STDERR_FILENO, command.log, append)) return false;
  if (!command.folder.empty() && chdir(command.folder.c_str()) != 0) return false;
  if (!redirect(STDERR_FILENO, command.error_file, replace)) return false;
  if (command.prints_to_errors || !command.log.empty()) return dup2(STDERR_FILENO, STDOUT_FILENO) >= 0;
  return redirect(STDOUT_FILENO, command.output_file, replace);
}

}  // namespace

pid_t start_program(const Command& command, int orphan_signal, const std::function<void()>& prepare) {
  Environment environment = command.environment;
  environment.merge(whole_environment());
  std::vector<std::string> assignments;
  for (const auto& [name, value] : environment) assignments.push_back(fmt::format("{}={}", name, value));
  std::vector<std::string> words = command.words;
  return fork_child(orphan_signal, [&] {
    prepare();
    const char* program = words.front().c_str();
    if (set_folder_and_streams(command)) execvpe(program, pointers_to(words).data(), pointers_to(assignments).data());
    std::perror(program);
    return cannot_start_status;
  });
}

int run_to_end(const Command& command, std::optional<Seconds> timeout, const std::stop_token& stop) {
  constexpr Seconds time_to_clean_up(10);
  Child program(start_program(command, SIGTERM));
  if (const auto ending = program.wait(timeout.value_or(Seconds::unlimited()), stop)) return ending->shell_status();
  program.signal(SIGTERM);
  program.wait(time_to_clean_up);
  return timed_out_status;
}

void become_program(std::vector<std::string> words) { execv(words.front().c_str(), pointers_to(words).data()); }

}  // namespace gputwin::inline base
