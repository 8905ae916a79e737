#pragma once

#include <sys/types.h>

#include <string>

namespace gputwin::inline base {

// These act on the signals that would end the program: Ctrl-C and its like. They leave alone those that the program
// handles or ignores.

/// While this lasts, such a signal waits. Blocking it would not do: a library's thread would take it.
class Uninterrupted {
 public:
  Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted(Uninterrupted&&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  Uninterrupted& operator=(Uninterrupted&&) = delete;
  ~Uninterrupted();
};

/// Removes a file, or a folder if it is empty, when this object goes or such a signal ends the program.
class Transient {
 public:
  explicit Transient(std::string path);
  Transient(const Transient&) = delete;
  Transient(Transient&&) = delete;
  Transient& operator=(const Transient&) = delete;
  Transient& operator=(Transient&&) = delete;
  ~Transient();

  /// Removes them all, the newest first. It is safe in a signal handler.
  static void remove_all();

 private:
  void remove() const;

  std::string path_;
  /// A forked child has a copy of this object, and must leave the path to its parent.
  pid_t owner_;
  Transient* older_ = nullptr;
};

/// From now on SIGINT, SIGTERM and SIGHUP are only noted, for a program that winds its work up by itself.
void note_interrupts();
/// Gives the last signal that was noted, or 0.
int noted_interrupt();

}  // namespace gputwin::inline base
