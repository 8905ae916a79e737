#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

namespace gputwin::inline base {

/// Sorts by key, and keeps equals in their order. Each key is worked out once.
template <class T, class KeyOf, class Before = std::less<>>
void sort_by(std::vector<T>& items, KeyOf key_of, Before before = {}) {
  std::vector<std::pair<std::decay_t<std::invoke_result_t<KeyOf, const T&>>, std::size_t>> order;
  order.reserve(items.size());
  for (const T& item : items) order.emplace_back(std::invoke(key_of, item), order.size());
  std::ranges::sort(order, [&](const auto& a, const auto& b) {
    return a.first == b.first ? a.second < b.second : before(a.first, b.first);
  });
  std::vector<T> sorted;
  sorted.reserve(items.size());
  for (const auto& [key, position] : order) sorted.push_back(std::move(items[position]));
  items = std::move(sorted);
}

}  // namespace gputwin::inline base
