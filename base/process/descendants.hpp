#pragma once

#include <sys/types.h>

namespace gputwin::inline base {

/// Signals every process below this one, whatever group or session it is in.
void signal_descendants(pid_t ancestor, int signal);

/// Says whether a signal has stopped the process.
bool is_stopped(pid_t process);

}  // namespace gputwin::inline base
