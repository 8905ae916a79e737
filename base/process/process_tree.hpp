#pragma once

#include <optional>

#include "base/process/child.hpp"
#include "base/process/command.hpp"

namespace gputwin::inline base {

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
