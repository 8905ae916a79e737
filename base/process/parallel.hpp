#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace gputwin::inline base {

using Deadline = std::optional<std::chrono::steady_clock::time_point>;

inline bool has_passed(const Deadline& deadline) { return deadline && std::chrono::steady_clock::now() >= *deadline; }

/// Gives the moment when this share of the time from now until the deadline will have passed.
inline Deadline part_way_to(const Deadline& deadline, double share) {
  if (!deadline) return deadline;
  const auto now = std::chrono::steady_clock::now();
  return now + std::chrono::duration_cast<std::chrono::steady_clock::duration>((*deadline - now) * share);
}

struct ParallelJobs {
  int count = 0;
  /// This runs in a worker process. If the process dies, that job has no answer and the others go on.
  std::function<std::string(int)> run;
  /// This runs in the caller's process as each answer arrives.
  std::function<void(int, std::string_view)> collect;
};

/// Jobs start in order, and those that are unfinished at the deadline are dropped. The workers are processes, so that a
/// job can be ended at any point. An exception in a job ends them all, and is thrown as by an IsolatedServer.
void run_in_parallel(const ParallelJobs& jobs, int workers, const Deadline& deadline = {});

}  // namespace gputwin::inline base
