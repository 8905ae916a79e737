#pragma once

#include <string>
#include <string_view>

namespace gputwin::inline base {

/// Reads the number that a text starts with, in any country's marks: 1,234.5 and 1.234,5 and 1 234,5 are one number.
struct WrittenNumber {
  explicit WrittenNumber(std::string_view text);

  /// The one mark of 1,234 or 1.234 could be for decimals or for thousands.
  [[nodiscard]] bool ambiguous() const { return decimal_mark != 0 && decimal_mark == group_mark; }
  /// Gives the text with that mark taken for thousands.
  [[nodiscard]] std::string as_thousands() const;

  /// This is the text with a point for decimals and no other mark in the number.
  std::string plain;
  char decimal_mark = 0;
  char group_mark = 0;
};

}  // namespace gputwin::inline base
