#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace gputwin::study {

using Deadline = std::optional<std::chrono::steady_clock::time_point>;

inline bool has_passed(const Deadline& deadline) { return deadline && std::chrono::steady_clock::now() >= *deadline; }

/// When this share of the time from now until the deadline will have passed.
inline Deadline part_way_to(const Deadline& deadline, double share) {
  if (!deadline) return deadline;
  const auto now = std::chrono::steady_clock::now();
  return now + std::chrono::duration_cast<std::chrono::steady_clock::duration>((*deadline - now) * share);
}

struct ParallelJobs {
  /// So that an answer passes a shared pipe in one piece.
  static constexpr std::size_t longest_answer = 1000;

  int count = 0;
  /// Runs in a worker process. If it throws or its process dies, that job has no answer and the others go on.
  std::function<std::string(int)> run;
  /// Runs in the caller's process as each answer arrives.
  std::function<void(int, std::string_view)> collect;
};

/// Processes and not threads, because a simulation forks. Jobs start in order; at the deadline the rest are dropped.
void run_in_parallel(const ParallelJobs& jobs, int workers, const Deadline& deadline = {});

}  // namespace gputwin::study
