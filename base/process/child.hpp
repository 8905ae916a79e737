#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "base/pinned.hpp"
#include "base/units.hpp"

namespace gputwin::inline base {

/// A shell reports this status for a program that it cannot start.
inline constexpr int cannot_start_status = 127;

/// Every child process starts here. It runs `body` and exits with what that returns, and it gets `orphan_signal` if
/// the calling thread ends first.
///
/// The child has only the calling thread, and would wait for ever for anything that another held at the fork. So in a
/// program with threads, `body` may lock no mutex, and reach no function-local static that is initialised at run time.
/// The children of `simulate` keep this rule by running only SimGrid, over a model that was made before the fork.
pid_t fork_child(int orphan_signal, const std::function<int()>& body);

/// A child that does not exec calls this, or it would keep other threads' pipes open. The standard streams stay.
void close_descriptors_but(int kept);

/// Throws a SimulationError that gives errno as the reason why no process could be started.
[[noreturn]] void refuse_to_start();

/// A shell reports this status plus the signal's number for a process that a signal ended.
inline constexpr int signalled_status = 128;

/// A process ends either with a status or by a signal.
struct Ending {
  int status = 0;
  int signal = 0;

  [[nodiscard]] bool succeeded() const { return status == 0 && signal == 0; }
  [[nodiscard]] int shell_status() const { return signal != 0 ? signalled_status + signal : status; }
  /// Gives "exited with status 1", or "was killed by signal 9 (Killed)".
  [[nodiscard]] std::string text() const;
};

/// Owns a child process and waits for no other. The process is killed if it still runs when this object goes.
class Child : Pinned {
 public:
  explicit Child(pid_t process) : process_(process) {}
  ~Child() { kill(); }

  [[nodiscard]] pid_t process() const { return process_; }
  /// Says whether a wait has seen the end, after which the number may be another process's.
  [[nodiscard]] bool ended() const { return ending_.has_value(); }
  void signal(int number) const;
  /// Gives nothing if the process still runs after this time, or when a stop is requested.
  std::optional<Ending> wait(Seconds patience = Seconds::unlimited(), const std::stop_token& stop = {});
  /// A process that was already ending keeps its own ending.
  Ending kill();

 private:
  void reap(int options);

  pid_t process_;
  std::optional<Ending> ending_;
};

}  // namespace gputwin::inline base
