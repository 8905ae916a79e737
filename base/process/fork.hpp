#pragma once

#include <sys/types.h>

#include <functional>
#include <mutex>

namespace gputwin::inline base {

/// A shell reports this status for a program that it cannot start.
inline constexpr int cannot_start_status = 127;

/// Every child process starts here. It runs `body` and exits with what that returns, and it gets `orphan_signal` if
/// the calling thread ends first. Of the descriptors that an exec would close, it keeps only `kept_descriptor`.
/// `body` may do anything but take a lock that other threads use, other than `fork_lock`.
pid_t fork_child(int orphan_signal, const std::function<int()>& body, int kept_descriptor = -1);

/// Throws a SimulationError that gives errno as the reason why no process could be started.
[[noreturn]] void refuse_to_start();

/// No fork happens while a thread holds this, so a child finds what it protects whole and unlocked. Global state that
/// can change uses it in place of a mutex of its own. Hold it only briefly.
std::mutex& fork_lock();

}  // namespace gputwin::inline base
