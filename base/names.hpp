#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace gputwin::inline base {

/// Gives the word that files use for an enumerator. Each such enum has a `names_of` beside it.
template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

/// Gives the fix for a word that is not among `known`: the nearest one if any is near, and otherwise the list.
std::string suggest(std::string_view word, std::span<const std::string_view> known);

}  // namespace gputwin::inline base
