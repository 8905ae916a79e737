#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/io/environment.hpp"
#include "base/process/child.hpp"
#include "base/units.hpp"

namespace gputwin::inline base {

/// A program gets no input. By default it starts in this process's folder and prints where this process does.
struct Command {
  /// The program is looked for on the PATH, and no shell reads its arguments.
  std::vector<std::string> words;
  std::filesystem::path folder;
  /// Each of these files is replaced. A relative path counts from `folder`.
  std::string output_file;
  std::string error_file;
  /// Both streams are appended to this file.
  std::filesystem::path log;
  /// Standard output goes to standard error.
  bool prints_to_errors = false;
  /// These variables are set on top of this process's own.
  Environment environment;
};

/// This is the status that timeout(1) reports.
inline constexpr int timed_out_status = 124;

/// Gives the exit status as a shell reports it. The program is asked to end, and later killed, when the time is up or
/// a stop is requested. It is also asked to end if this process dies.
int run_to_end(const Command& command, std::optional<Seconds> timeout = {}, const std::stop_token& stop = {});

/// Starts the program as `fork_child` does. `prepare` runs in the child first.
pid_t start_program(const Command& command, int orphan_signal, const std::function<void()>& prepare = {});

/// Replaces this process by the program whose path is the first word. It returns only if that fails.
void become_program(std::vector<std::string> words);

/// A program in a process group of its own, below a process that adopts its orphans: the reaper. All that the program
/// starts is killed when it ends, when this object goes, and when this process dies in whatever way.
class ProcessTree : Pinned {
 public:
  explicit ProcessTree(const Command& command);
  ~ProcessTree();

  /// Gives nothing if the program is still running after this time.
  std::optional<Ending> wait(Seconds patience) { return reaper_.wait(patience); }
  std::optional<Ending> ending() { return wait(Seconds()); }
  [[nodiscard]] bool suspended() const;
  /// Signals the program's whole group.
  void signal(int number) const;
  /// Also signals the descendants that have left the group, as the workers of torchrun and mpirun do.
  void signal_all(int number) const;
  /// Asks the program to end. Descendants that are still there when it does are killed.
  void terminate() const;

 private:
  /// Sets `program_`, and gives the reaper's number.
  pid_t start(const Command& command);

  pid_t program_ = 0;
  /// It ends as the program did, once every descendant of the program is gone.
  Child reaper_;
};

}  // namespace gputwin::inline base
