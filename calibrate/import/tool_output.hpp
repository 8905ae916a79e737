#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/pinned.hpp"
#include "base/text.hpp"

namespace gputwin::calibrate {

using Words = std::vector<std::string_view>;

/// The program that wrote a file failed. An import goes on without that file, if it has another.
class FailedRun : public InputError {
 public:
  using InputError::InputError;
};

/// Holds what a program printed, without colour codes and the rank tags of mpirun and srun.
class ToolOutput : Pinned {
 public:
  ToolOutput(std::string_view raw, std::string origin);

  [[nodiscard]] const std::string& origin() const { return origin_; }
  [[nodiscard]] std::string_view text() const { return text_; }
  /// The lines are trimmed, and point into this object.
  [[nodiscard]] const std::vector<std::string_view>& lines() const { return lines_; }

  [[nodiscard]] std::string message(std::string_view text) const;
  /// `line` is a position in `lines`.
  [[nodiscard]] std::string message(std::size_t line, std::string_view text) const;
  /// Takes the file's name off again, for a note that has it already.
  [[nodiscard]] std::string_view without_origin(std::string_view message) const;
  [[noreturn]] void fail(std::string_view problem_and_fix) const;
  [[noreturn]] void fail(std::size_t line, std::string_view problem_and_fix) const;

 private:
  std::string origin_;
  std::string text_;
  std::vector<std::string_view> lines_;
};

/// Reads a number that is above zero and below any placeholder for a missing value.
std::optional<double> reading(std::string_view word);

}  // namespace gputwin::calibrate
