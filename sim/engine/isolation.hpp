#pragma once

#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace gputwin::sim {

/// Runs `job` in a child process and returns its bytes. SimGrid allows one engine in the life of a process and aborts
/// on some errors; this way a caller can simulate again and again, and gets a SimulationError in place of an abort.
std::string run_isolated(const std::function<std::string()>& job);

/// A child process that stays, and answers one question after another.
class IsolatedServer {
 public:
  /// `answer` runs in the child, so whatever it keeps between questions lives there.
  explicit IsolatedServer(const std::function<std::string(std::string_view)>& answer);
  IsolatedServer(const IsolatedServer&) = delete;
  IsolatedServer(IsolatedServer&&) = delete;
  IsolatedServer& operator=(const IsolatedServer&) = delete;
  IsolatedServer& operator=(IsolatedServer&&) = delete;
  ~IsolatedServer();

  [[nodiscard]] std::string ask(const std::string& question) const;

 private:
  int socket_ = -1;
  int child_ = 0;
};

/// Plain data for the way back from the child.
template <class T>
  requires std::is_trivially_copyable_v<T>
void pack(std::string& bytes, const T& value) {
  bytes.resize(bytes.size() + sizeof value);
  std::memcpy(&bytes[bytes.size() - sizeof value], &value, sizeof value);
}

template <class T>
void pack(std::string& bytes, const std::vector<T>& values) {
  pack(bytes, values.size());
  for (const T& value : values) pack(bytes, value);
}

template <class T>
  requires std::is_trivially_copyable_v<T>
void unpack(std::string_view& bytes, T& value) {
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

}  // namespace gputwin::sim
