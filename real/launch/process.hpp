#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/programs.hpp"
#include "base/pinned.hpp"
#include "base/units.hpp"
#include "real/launch/reaper.hpp"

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

/// A program in a process group of its own. All that it starts is killed when it ends, when this object goes, and when
/// this process dies.
class Process : Pinned {
 public:
  explicit Process(const Command& command);
  ~Process();

  /// Nothing while it runs.
  std::optional<Ending> ending();
  /// Stopped by a signal.
  [[nodiscard]] bool suspended() const;
  /// To the whole group.
  void signal(int number) const;
  /// Also to descendants that have left the group, as the workers of torchrun and mpirun do.
  void signal_all(int number) const;
  /// Asks it to end. Descendants that are still there when it does are killed.
  void terminate() const;
  /// Nothing if it is still running after that time.
  std::optional<Ending> wait(Seconds patience);

 private:
  ReapedProgram pids_;
  std::optional<Ending> ending_;
};

std::optional<std::string> environment_variable(const char* name);

bool is_on_path(std::string_view program);

/// From now on SIGINT, SIGTERM and SIGHUP are only noted.
void note_interrupts();
bool interrupted();
/// Throws a RunFailure if one has been noted.
void check_interrupt();

}  // namespace gputwin::real
