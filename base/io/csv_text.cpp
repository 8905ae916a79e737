#include "base/io/csv_text.hpp"

#include "base/io/quantity_text.hpp"
#include "base/text.hpp"

namespace gputwin::inline base {

std::string csv_cell(std::string_view text) {
  std::string shown = printable(text, text.size());
  // A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
  if (trimmed(shown).find_first_of("=+-@") == 0 && !parse_number(shown)) shown.insert(0, "'");
  if (shown.find_first_of("\",;") == std::string::npos && !shown.starts_with('#')) return shown;
  std::string quoted = "\"";
  for (const char letter : shown) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace gputwin::inline base
