#pragma once

#include <stdexcept>

namespace gputwin::inline base {

/// Something that the user gave is wrong. The message names the file, the place and the fix.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Hardware or a program that the work needs is absent. The message says what to install or use instead.
class MissingComponent : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The simulator failed on valid input: a fault of ours, or of the machine.
class SimulationError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace gputwin::inline base
