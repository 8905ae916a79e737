#include "base/io/command.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <thread>

namespace gputwin::inline base {
namespace {

bool redirect(int stream, const std::string& file) {
  const int opened = open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0666);
  return opened >= 0 && dup2(opened, stream) == stream;
}

/// The status from waitpid, or nothing if the time runs out first.
std::optional<int> await_child(pid_t child, const std::optional<Seconds>& patience, const std::stop_token& stop = {}) {
  const bool polls = patience || stop.stop_possible();
  const auto start = std::chrono::steady_clock::now();
  for (int status = 0;;) {
    const pid_t ended = waitpid(child, &status, polls ? WNOHANG : 0);
    if (ended == child) return status;
    if (ended < 0 && errno != EINTR) return W_EXITCODE(cannot_start_status, 0);
    if (!polls) continue;
    const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start;
    if (stop.stop_requested() || (patience && waited.count() > patience->value())) return std::nullopt;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

}  // namespace

int run_to_end(const Command& command) {
  constexpr int signalled = 128;
  constexpr Seconds time_to_clean_up(10);
  const pid_t child = start_program(command.words, {}, SIGTERM, [&] {
    return chdir(command.folder.c_str()) == 0 && redirect(STDERR_FILENO, command.error_file) &&
           redirect(STDOUT_FILENO, command.output_file);
  });
  if (child < 0) return cannot_start_status;
  if (const auto status = await_child(child, command.timeout, command.stop)) {
    return WIFSIGNALED(*status) ? signalled + WTERMSIG(*status) : WEXITSTATUS(*status);
  }
  kill(child, SIGTERM);
  if (!await_child(child, time_to_clean_up)) {
    kill(child, SIGKILL);
    await_child(child, std::nullopt);
  }
  return timed_out_status;
}

}  // namespace gputwin::inline base
