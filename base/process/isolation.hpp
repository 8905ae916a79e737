#pragma once

#include <array>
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

}  // namespace gputwin::inline base
