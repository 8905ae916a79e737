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

/// What a program printed, without colour codes and the rank tags of mpirun and srun.
class ToolOutput : Pinned {
 public:
  ToolOutput(std::string_view raw, std::string origin);

  [[nodiscard]] const std::string& origin() const { return origin_; }
  [[nodiscard]] std::string_view text() const { return text_; }
  /// Trimmed. They point into this object.
  [[nodiscard]] const std::vector<std::string_view>& lines() const { return lines_; }

  /// The file's name, and then the text.
  [[nodiscard]] std::string message(std::string_view text) const;
  /// `line` is a position in `lines`.
  [[nodiscard]] std::string message(std::size_t line, std::string_view text) const;
  /// The other way round, for a note that has the file's name already.
  [[nodiscard]] std::string_view without_origin(std::string_view message) const;
  [[noreturn]] void fail(std::string_view problem_and_mend) const;
  [[noreturn]] void fail(std::size_t line, std::string_view problem_and_mend) const;

 private:
  std::string origin_;
  std::string text_;
  std::vector<std::string_view> lines_;
};

/// Above zero and below any placeholder for a missing value.
std::optional<double> reading(std::string_view word);

}  // namespace gputwin::calibrate
