#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

namespace gputwin::inline base {

/// Pads columns of text so that they line up.
class TextTable {
 public:
  /// `alignment` has a letter for each column: l aligns it left, and r right.
  explicit TextTable(std::string_view alignment) : alignment_(alignment) {}

  void add(std::vector<std::string> row);
  [[nodiscard]] std::string text() const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

/// Gives "1 node" or "2 nodes".
std::string counted(double count, std::string_view noun, std::string_view plural_ending = "s");
std::string counted(std::integral auto count, std::string_view noun) {
  return counted(static_cast<double>(count), noun);
}
/// Gives three digits of a small amount, and the whole part of a large one.
std::string amount_text(double amount);

}  // namespace gputwin::inline base
