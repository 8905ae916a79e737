#include "base/names.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace gputwin::inline base {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0];
    ++row[0];
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

/// An abbreviation or a longer form of a name counts as nearly as close as a slip of one key.
std::size_t distance(const std::string& word, const std::string& name) {
  const bool related = std::min(word.size(), name.size()) >= 3 && (contains(name, word) || contains(word, name));
  const std::size_t edits = edit_distance(word, name);
  return related ? std::min<std::size_t>(edits, 2) : edits;
}

}  // namespace

std::string suggest(std::string_view word, std::span<const std::string_view> known) {
  constexpr std::size_t most_compared = 100;
  constexpr std::size_t most_listed = 40;
  const std::string wanted = lower_case(word.substr(0, most_compared));
  std::string_view nearest;
  std::size_t least = std::max<std::size_t>(std::min<std::size_t>(2, wanted.size() - 1), wanted.size() / 3) + 1;
  for (const std::string_view name : known) {
    if (const std::size_t edits = distance(wanted, lower_case(name)); edits < least && !wanted.empty()) {
      least = edits;
      nearest = name;
    }
  }
  if (!nearest.empty()) return fmt::format("did you mean \"{}\"?", nearest);
  return fmt::format("use one of: {}{}", fmt::join(known.first(std::min(known.size(), most_listed)), ", "),
                     known.size() > most_listed ? ", ..." : "");
}

}  // namespace gputwin::inline base
