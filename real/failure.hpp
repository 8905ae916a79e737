#pragma once

#include <exception>
#include <stdexcept>
#include <string>

#include "base/error.hpp"
#include "base/io/interrupts.hpp"
#include "base/process/child.hpp"

namespace gputwin::real {

namespace exit_status {
inline constexpr int bad_input = 2;
inline constexpr int missing_component = 3;
inline constexpr int run_failed = 4;
}  // namespace exit_status

/// The run ended early: a rank died or hung, a device or a check failed, or the user interrupted it.
class RunFailure : public std::runtime_error {
 public:
  explicit RunFailure(const std::string& message, int status = exit_status::run_failed)
      : std::runtime_error(message), status_(status) {}

  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

inline bool interrupted() { return noted_interrupt() != 0; }

inline void check_interrupt() {
  if (interrupted()) throw RunFailure("the run was interrupted", signalled_status + noted_interrupt());
}

inline int status_of(const std::exception& error) {
  if (const auto* failure = dynamic_cast<const RunFailure*>(&error)) return failure->status();
  if (dynamic_cast<const InputError*>(&error) != nullptr) return exit_status::bad_input;
  return dynamic_cast<const MissingComponent*>(&error) != nullptr ? exit_status::missing_component
                                                                  : exit_status::run_failed;
}

}  // namespace gputwin::real
