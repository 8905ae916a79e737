#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace gputwin::inline base {

/// The word that files use for an enumerator. Each such enum has a `names_of` beside it.
template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);

/// The mend for a word that is not among `known`: the nearest one if any is near, else the list.
std::string suggest(std::string_view word, std::span<const std::string_view> known);

/// The user's text made fit for a one-line message: cut short, with control characters replaced.
std::string printable(std::string_view text, std::size_t longest = 60);

}  // namespace gputwin::inline base
