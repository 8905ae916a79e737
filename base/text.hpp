#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gputwin::inline base {

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);
bool contains(std::string_view text, std::string_view part);
/// Drops the parts that are empty.
std::vector<std::string_view> split(std::string_view text, std::string_view separators = " \t");
/// Trims the parts too, so "a| b|" gives a and b.
std::vector<std::string> split_names(std::string_view text, char separator);
/// Gives the trimmed text between the first `open` and the next `close`, or the end if no `close` follows.
std::string_view between(std::string_view text, std::string_view open, std::string_view close);

/// Makes the user's text fit for a one-line message, by cutting it short and replacing control characters.
std::string printable(std::string_view text, std::size_t longest = 60);

/// Gives nothing unless all of the text is a decimal integer that `Integer` can hold.
template <class Integer>
std::optional<Integer> whole_number(std::string_view text) {
  Integer number = 0;
  const auto [rest, status] = std::from_chars(text.begin(), text.end(), number);
  return status == std::errc() && rest == text.end() ? std::optional(number) : std::nullopt;
}

/// Gives nothing unless the text is an integer from 0 to `most`.
std::optional<int> whole_number(std::string_view text, int most);

}  // namespace gputwin::inline base
