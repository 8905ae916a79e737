#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/io/programs.hpp"
#include "core/units.hpp"
#include "real/pinned.hpp"

namespace gputwin::real {

struct Command {
  /// The program, which is looked for on the PATH, and its arguments. No shell reads them.
  std::vector<std::string> words;
  /// On top of this process's own.
  Environment environment;
  /// The file that both its output streams are added to; by default they are this process's.
  std::filesystem::path log;
  /// What it prints is kept off standard output.
  bool prints_to_errors = false;
  /// Where it starts; by default here.
  std::filesystem::path folder;
};

struct Ending {
  /// 127 where the program could not be started.
  int status = 0;
  int signal = 0;

  [[nodiscard]] bool succeeded() const { return status == 0 && signal == 0; }
  /// "exited with status 1", "was killed by signal 9 (Killed)".
  [[nodiscard]] std::string text() const;
};

/// A number may be given to another process, but not with the same start.
struct Descendant {
  pid_t pid = 0;
  std::string started;
};

/// A child in a process group of its own. The group is killed when the child ends or this object does, and the child
/// also if this process is killed.
class Process : Pinned {
 public:
  explicit Process(const Command& command);
  ~Process();

  /// Nothing while it runs.
  std::optional<Ending> ending();
  /// Stopped by a signal, as of the last call of `ending`.
  [[nodiscard]] bool suspended() const { return suspended_; }
  /// To the whole group.
  void signal(int number) const;
  /// Also to descendants that have left the group, as the workers of torchrun and mpirun do.
  void signal_all(int number) const;
  /// Asks it to end. Descendants that are still there when it does are killed.
  void terminate();
  /// Nothing if it is still running after that time.
  std::optional<Ending> wait(Seconds patience);

 private:
  pid_t pid_ = 0;
  bool suspended_ = false;
  std::optional<Ending> ending_;
  std::vector<Descendant> doomed_;
};

std::optional<std::string> environment_variable(const char* name);

bool is_on_path(std::string_view program);

/// From now on SIGINT, SIGTERM and SIGHUP are only noted.
void note_interrupts();
bool interrupted();
/// Throws a RunFailure if one has been noted.
void check_interrupt();

}  // namespace gputwin::real
