#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

namespace gputwin::study {

/// A stable sort that works out each item's key only once.
template <class T, class Key, class Before = std::less<>>
void sort_stably(std::vector<T>& items, Key key_of, Before before = {}) {
  std::vector<std::pair<std::decay_t<std::invoke_result_t<Key, const T&>>, std::size_t>> keys;
  keys.reserve(items.size());
  for (const T& item : items) keys.emplace_back(std::invoke(key_of, item), keys.size());
  std::sort(keys.begin(), keys.end(), [&](const auto& a, const auto& b) {
    return a.first == b.first ? a.second < b.second : before(a.first, b.first);
  });
  std::vector<T> sorted;
  sorted.reserve(items.size());
  for (const auto& key : keys) sorted.push_back(std::move(items[key.second]));
  items = std::move(sorted);
}

}  // namespace gputwin::study
