#include "base/process/child.hpp"

#include <fmt/format.h>
#include <stdio_ext.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <system_error>

#include "base/error.hpp"
#include "base/stopwatch.hpp"

namespace gputwin::inline base {

void refuse_to_start() { throw SimulationError("cannot start a process: " + std::generic_category().message(errno)); }

void close_descriptors_but(int kept) {
  const auto close_from = [](unsigned first, unsigned last) {
    // The C library of an old system has no name for close_range(2), and its kernel may lack the call.
    constexpr long close_range_call = 436;
    constexpr unsigned last_likely = 4095;
    if (first > last || syscall(close_range_call, first, last, 0) == 0) return;
    for (unsigned number = first; number <= std::min(last, last_likely); ++number) close(static_cast<int>(number));
  };
  close_from(STDERR_FILENO + 1, std::max(kept - 1, 0));
  close_from(std::max(kept, STDERR_FILENO) + 1, INT_MAX);
}

pid_t fork_child(int orphan_signal, const std::function<int()>& body) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) refuse_to_start();
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, orphan_signal);
  // SimGrid flushes standard output, which would print again whatever the parent had not yet written.
  __fpurge(stdout);
  // The child leaves through _exit, so that nothing of the parent's is flushed or destroyed twice.
  try {
    _exit(getppid() == parent ? body() : cannot_start_status);
  } catch (...) {
    _exit(cannot_start_status);
  }
}

std::string Ending::text() const {
  return signal != 0 ? fmt::format("was killed by signal {} ({})", signal, strsignal(signal))
                     : fmt::format("exited with status {}", status);
}

void Child::signal(int number) const {
  if (!ending_) ::kill(process_, number);
}

void Child::reap(int options) {
  int status = 0;
  const pid_t reaped = waitpid(process_, &status, options);
  if (reaped == process_)
    ending_ = WIFSIGNALED(status) ? Ending{.signal = WTERMSIG(status)} : Ending{.status = WEXITSTATUS(status)};
  // A program that ignores SIGCHLD never learns how its children ended.
  if (reaped < 0 && errno != EINTR) ending_ = Ending{.status = cannot_start_status};
}

std::optional<Ending> Child::wait(Seconds patience, const std::stop_token& stop) {
  const bool polls = patience < Seconds::unlimited() || stop.stop_possible();
  for (const Stopwatch watch; !ending_;) {
    reap(polls ? WNOHANG : 0);
    if (ending_ || stop.stop_requested() || watch.elapsed() >= patience) break;
    sleep_for(Seconds(0.002));
  }
  return ending_;
}

Ending Child::kill() {
  signal(SIGKILL);
  return wait().value_or(Ending{});
}

}  // namespace gputwin::inline base
