#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/io/descriptor.hpp"
#include "base/process/child.hpp"

namespace gputwin::inline base {

/// A forked child that answers one question after another, until this object goes or the thread that made it ends.
///
/// An exception in the child is thrown again in the caller with its whole message. The errors of base/error.hpp,
/// bad_alloc and the usual ones of <stdexcept> keep their type, and one derived from them arrives as its base. Any
/// other becomes a SimulationError, as does the death of the child.
class IsolatedServer {
 public:
  using Answerer = std::function<std::string(std::string_view question)>;

  /// `answer` runs in the child, so whatever it keeps between questions lives there.
  explicit IsolatedServer(const Answerer& answer);

  std::string ask(std::string_view question);

  // These are the two halves of `ask`, for a caller that polls several servers.
  void send(std::string_view question) const;
  [[nodiscard]] int descriptor() const { return socket_.number(); }
  /// Gives nothing if the child has died.
  [[nodiscard]] std::optional<std::string> receive() const;

 private:
  IsolatedServer(const Answerer& answer, const std::array<int, 2>& ends);

  Descriptor socket_;
  Child child_;
};

/// Runs `job` in an IsolatedServer of its own. SimGrid allows one engine in the life of a process and aborts on some
/// errors; this way a caller can simulate again and again, and gets a SimulationError in place of an abort.
std::string run_isolated(const std::function<std::string()>& job);

/// Appends plain data to a question or an answer.
template <class T>
  requires std::is_trivially_copyable_v<T>
void pack(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <class T>
void pack(std::string& bytes, const std::vector<T>& values) {
  pack(bytes, values.size());
  for (const T& value : values) pack(bytes, value);
}

/// Takes from the front of `bytes` what `pack` appended.
template <class T>
  requires std::is_trivially_copyable_v<T>
void unpack(std::string_view& bytes, T& value) {
  if (bytes.size() < sizeof value) throw std::length_error("a message between processes is too short");
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  bytes.remove_prefix(sizeof value);
}

template <class T>
void unpack(std::string_view& bytes, std::vector<T>& values) {
  std::size_t count = 0;
  unpack(bytes, count);
  values.resize(count);
  for (T& value : values) unpack(bytes, value);
}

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
/// The jobs may run any code if the caller has no other thread; see `fork_child`.
void run_in_parallel(const ParallelJobs& jobs, int workers, const Deadline& deadline = {});

}  // namespace gputwin::inline base
