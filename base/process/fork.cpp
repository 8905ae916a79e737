#include "base/process/fork.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <stdio_ext.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <vector>

#include "base/error.hpp"

namespace gputwin::inline base {
namespace {

bool is_forked_child = false;
std::mutex global_state_lock;
/// A static may be initialised while the other lock is held, so this one is taken second.
std::mutex destructor_list_lock;

void lock_for_fork() {
  global_state_lock.lock();
  destructor_list_lock.lock();
}

void unlock_after_fork() {
  destructor_list_lock.unlock();
  global_state_lock.unlock();
}

[[gnu::constructor]] void hold_locks_during_forks() {
  pthread_atfork(lock_for_fork, unlock_after_fork, unlock_after_fork);
}

/// A child that does not exec would otherwise keep the pipes of other threads open.
void close_private_descriptors(int kept) {
  std::vector<int> numbers;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end; entry != end; entry.increment(error))
    numbers.push_back(std::stoi(entry->path().filename()));
  for (const int number : numbers) {
    if (number != kept && fcntl(number, F_GETFD) == FD_CLOEXEC) close(number);
  }
}

}  // namespace

// A child has only the thread that forked. If another was initialising a function-local static just then, the child
// would wait for ever for that static's guard, or for the C library's list of destructors. The linker sends the
// compiler's calls through these wrappers (see base/CMakeLists.txt), so no static in the program needs care of its own.
// The guard's layout is that of the Itanium C++ ABI, 3.3.3.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage): ld's names.
extern "C" {
[[gnu::weak]] int __real___cxa_guard_acquire(std::int64_t* guard);
[[gnu::weak]] int __real___cxa_atexit(void (*destroy)(void*), void* object, void* library);

[[gnu::used]] int __wrap___cxa_guard_acquire(std::int64_t* guard) {
  // The first byte says that the static is ready. If it is not, the child initialises it from the start.
  if (is_forked_child && *reinterpret_cast<const char*>(guard) == 0) *guard = 0;
  return __real___cxa_guard_acquire(guard);
}

[[gnu::used]] int __wrap___cxa_atexit(void (*destroy)(void*), void* object, void* library) {
  const std::scoped_lock lock(destructor_list_lock);
  return __real___cxa_atexit(destroy, object, library);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)

std::mutex& fork_lock() { return global_state_lock; }

void refuse_to_start() { throw SimulationError("cannot start a process: " + std::generic_category().message(errno)); }

pid_t fork_child(int orphan_signal, const std::function<int()>& body, int kept_descriptor) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) refuse_to_start();
  if (child > 0) return child;
  is_forked_child = true;
  prctl(PR_SET_PDEATHSIG, orphan_signal);
  // SimGrid flushes standard output, which would print again whatever the parent had not yet written.
  __fpurge(stdout);
  // The child leaves through _exit, so that nothing of the parent's is flushed or destroyed twice.
  try {
    close_private_descriptors(kept_descriptor);
    _exit(getppid() == parent ? body() : cannot_start_status);
  } catch (...) {
    _exit(cannot_start_status);
  }
}

}  // namespace gputwin::inline base
