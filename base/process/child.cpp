#include "base/process/child.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/process/fork.hpp"
#include "base/stopwatch.hpp"

namespace gputwin::inline base {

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
