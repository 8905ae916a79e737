#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace gputwin::calibrate {

using Words = std::vector<std::string_view>;

/// The program that wrote a file failed. An import goes on without that file, if it has another.
class FailedRun : public InputError {
 public:
  using InputError::InputError;
};

/// What a program printed, without colour codes and the rank tags of mpirun and srun.
class ToolOutput {
 public:
  ToolOutput(std::string_view raw, std::string origin);
  ToolOutput(const ToolOutput&) = delete;
  ToolOutput(ToolOutput&&) = delete;
  ToolOutput& operator=(const ToolOutput&) = delete;
  ToolOutput& operator=(ToolOutput&&) = delete;
  ~ToolOutput() = default;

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

bool contains(std::string_view text, std::string_view part);
/// Empty parts are dropped.
Words split(std::string_view text, std::string_view separators = " \t");
/// What stands between the first `open` and the next `close`, trimmed; up to the end without `close`.
std::string_view between(std::string_view text, std::string_view open, std::string_view close);
std::optional<int> whole_number(std::string_view word, int most);
/// Above zero and below any placeholder for a missing value.
std::optional<double> reading(std::string_view word);

}  // namespace gputwin::calibrate
