#include "base/io/csv_rows.hpp"

#include <algorithm>
#include <array>

#include "base/io/plain_text.hpp"
#include "base/io/quantity_text.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace gputwin::inline base {

bool CsvRows::advance() {
  while (!rest_.empty()) {
    row_line_ = line_;
    ++line_;
    cells_.clear();
    if (!at_comment()) {
      cells_.push_back(cell());
      while (cells_.size() <= limits::columns && take(separator_)) cells_.push_back(cell());
    } else if (const std::size_t end = rest_.find_first_not_of("0123456789", 1);
               end > 1 && end < rest_.size() && rest_[end] == separator_) {
      numbered_comments_.push_back(row_line_);
    }
    stops_here_ = rest_.empty();
    skip_line();
    if (quote_is_open_ || cells_.size() > limits::columns) return true;
    if (std::ranges::any_of(cells_, [](const std::string& text) { return !text.empty(); })) return true;
  }
  return false;
}

bool CsvRows::take(char wanted) {
  const bool found = rest_.starts_with(wanted);
  if (found) rest_.remove_prefix(1);
  return found;
}

bool CsvRows::at_comment() const {
  constexpr std::string_view code_fence = "```";
  constexpr auto failed_formulas = std::to_array<std::string_view>({"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!"});
  if (!rest_.starts_with(comment_)) return rest_.starts_with(code_fence);
  return std::ranges::none_of(failed_formulas, [this](std::string_view cell) { return rest_.starts_with(cell); });
}

void CsvRows::skip_line() {
  rest_ = {std::ranges::find_if(rest_, [](char letter) { return letter == '\r' || letter == '\n'; }), rest_.end()};
  take('\r');
  take('\n');
}

std::string CsvRows::cell() {
  rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
  std::string text = !plain_ && take('"') ? quoted() : "";
  const auto stops = [this](char letter) { return letter == separator_ || letter == '\r' || letter == '\n'; };
  const auto end = static_cast<std::size_t>(std::ranges::find_if(rest_, stops) - rest_.begin());
  text += rest_.substr(0, end);
  rest_.remove_prefix(end);
  if (const std::string_view kept = without_blanks(text); kept.size() < text.size()) return std::string(kept);
  return text;
}

std::string CsvRows::quoted() {
  std::string text;
  while (!rest_.empty()) {
    if (take('"') && !rest_.starts_with('"')) return text;
    if (rest_.front() == '\n') ++line_;
    text += rest_.front();
    rest_.remove_prefix(1);
  }
  quote_is_open_ = true;
  return text;
}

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
