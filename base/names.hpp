#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace gputwin::inline base {

/// Gives the word that files use for an enumerator. Each such enum has a `names_of` beside it.
template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

/// The views point into the items.
template <class Item>
std::vector<std::string_view> names_in(const std::vector<Item>& items, std::string Item::* name) {
  std::vector<std::string_view> names(items.size());
  std::ranges::transform(items, names.begin(), name);
  return names;
}

/// Gives the fix for a word that is not among `known`: the nearest one if any is near, and otherwise the list.
std::string suggest(std::string_view word, std::span<const std::string_view> known);

}  // namespace gputwin::inline base
