#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/io/descriptor.hpp"
#include "base/pinned.hpp"

namespace gputwin::real {

/// Holds a rank's signs of life, in memory that it shares with its supervisor.
class Heartbeat : Pinned {
 public:
  /// Opens the one behind an inherited descriptor, or else makes a new one, which child processes inherit.
  explicit Heartbeat(std::optional<int> inherited = std::nullopt);
  ~Heartbeat();

  [[nodiscard]] int descriptor() const { return file_.number(); }

  /// Some work got done.
  void advance() { shared_->advances.fetch_add(1, std::memory_order_relaxed); }
  /// The rank is well, and waits for others.
  void wait() { shared_->waits.fetch_add(1, std::memory_order_relaxed); }
  /// The text completes "while ..." in a message. Beginning counts as an advance.
  void begin(std::string_view activity);

  [[nodiscard]] std::uint64_t advances() const { return shared_->advances; }
  [[nodiscard]] std::uint64_t waits() const { return shared_->waits; }
  [[nodiscard]] std::string activity() const;

 private:
  struct Shared {
    std::atomic<std::uint64_t> advances;
    std::atomic<std::uint64_t> waits;
    std::array<std::atomic<char>, 96> activity;
  };

  Descriptor file_;
  Shared* shared_ = nullptr;
};

}  // namespace gputwin::real
