#include "base/names.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <vector>

namespace gputwin::inline base {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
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
  const bool related = std::min(word.size(), name.size()) >= 3 &&
                       (name.find(word) != std::string::npos || word.find(name) != std::string::npos);
  const std::size_t edits = edit_distance(word, name);
  return related ? std::min<std::size_t>(edits, 2) : edits;
}

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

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

std::string printable(std::string_view text, std::size_t longest) {
  std::size_t length = std::min(text.size(), longest);
  while (length < text.size() && length > 0 && continues_character(text[length])) --length;
  std::string shown(text.substr(0, length));
  std::ranges::replace_if(shown, [](char byte) { return std::iscntrl(static_cast<unsigned char>(byte)) != 0; }, '?');
  return length < text.size() ? shown + "..." : shown;
}

}  // namespace gputwin::inline base
