#include "real/launch/reaper.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <system_error>

#include "base/io/descriptor.hpp"
#include "base/io/programs.hpp"
#include "real/launch/descendants.hpp"
#include "real/stopwatch.hpp"

namespace gputwin::real {
namespace {

sigset_t all_signals() {
  sigset_t all{};
  sigfillset(&all);
  return all;
}

/// Returns the program's status, or nothing if the parent dies first. Either event comes with a signal.
std::optional<int> await_program(pid_t program, pid_t parent) {
  const sigset_t all = all_signals();
  for (; getppid() == parent; sigwaitinfo(&all, nullptr)) {
    int status = 0;
    for (pid_t ended = waitpid(-1, &status, WNOHANG); ended > 0; ended = waitpid(-1, &status, WNOHANG)) {
      if (ended == program) return status;
    }
  }
  return std::nullopt;
}

bool has_children() {
  pid_t ended = waitpid(-1, nullptr, WNOHANG);
  while (ended > 0) ended = waitpid(-1, nullptr, WNOHANG);
  return ended == 0;
}

/// A process may fork while it is being killed, so this looks again. One that is stuck in a driver is given up.
void kill_descendants() {
  constexpr Seconds patience(5);
  for (const Stopwatch watch; has_children() && watch.elapsed() < patience; sleep_for(Seconds(0.002)))
    signal_descendants(getpid(), SIGKILL);
}

[[noreturn]] void end_as(int status) {
  if (WIFSIGNALED(status)) {
    // The program has left its own core dump.
    prctl(PR_SET_DUMPABLE, 0);
    static_cast<void>(std::signal(WTERMSIG(status), SIG_DFL));
    sigset_t others = all_signals();
    sigdelset(&others, WTERMSIG(status));
    sigprocmask(SIG_SETMASK, &others, nullptr);
    kill(getpid(), WTERMSIG(status));
  }
  _exit(WEXITSTATUS(status));
}

[[noreturn]] void reap(const std::function<pid_t()>& start, pid_t parent, const Descriptor& answer) noexcept {
  const sigset_t all = all_signals();
  sigprocmask(SIG_SETMASK, &all, nullptr);
  // With a group and a name of its own, it outlives a kill that is aimed at its parent's.
  setpgid(0, 0);
  prctl(PR_SET_NAME, "reaper");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_PDEATHSIG, SIGHUP);
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  const pid_t program = start();
  if (program < 0) _exit(cannot_start_status);
  static_cast<void>(answer.write_all({reinterpret_cast<const char*>(&program), sizeof program}));
  const std::optional<int> status = await_program(program, parent);
  kill_descendants();
  end_as(status.value_or(0));
}

[[noreturn]] void cannot_start(int cause) {
  throw std::system_error(cause, std::generic_category(), "cannot start a process");
}

}  // namespace

ReapedProgram start_under_reaper(const std::function<pid_t()>& start) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) cannot_start(errno);
  const Descriptor from_reaper(ends[0]);
  Descriptor to_parent(ends[1]);
  const pid_t parent = getpid();
  ReapedProgram started{.reaper = fork()};
  if (started.reaper < 0) cannot_start(errno);
  if (started.reaper == 0) reap(start, parent, to_parent);
  to_parent.close();
  std::string answer;
  if (!from_reaper.read_all(answer, sizeof(pid_t)) || answer.size() != sizeof(pid_t)) {
    waitpid(started.reaper, nullptr, 0);
    cannot_start(EAGAIN);
  }
  answer.copy(reinterpret_cast<char*>(&started.program), sizeof(pid_t));
  return started;
}

}  // namespace gputwin::real
