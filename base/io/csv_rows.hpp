#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace gputwin::inline base {

/// Cuts text into rows of cells, passing over blank rows and comments.
class CsvRows {
 public:
  /// In `plain` text a quote is a letter like any other.
  CsvRows(std::string_view text, char separator, char comment, bool plain)
      : rest_(text), separator_(separator), comment_(comment), plain_(plain) {}

  bool advance();
  /// A row with more than the limit of columns is cut off just past it.
  [[nodiscard]] std::vector<std::string>& cells() { return cells_; }
  [[nodiscard]] std::size_t line() const { return row_line_; }
  /// Tells whether the text stops in this row, with no end of line.
  [[nodiscard]] bool stops_here() const { return stops_here_; }
  [[nodiscard]] bool quote_is_open() const { return quote_is_open_; }
  /// Gives the lines so far of comments that start with a number and a separator.
  [[nodiscard]] const std::vector<std::size_t>& numbered_comments() const { return numbered_comments_; }
  [[nodiscard]] char separator() const { return separator_; }
  [[nodiscard]] bool plain() const { return plain_; }

 private:
  bool take(char wanted);
  [[nodiscard]] bool at_comment() const;
  void skip_line();
  std::string cell();
  std::string quoted();

  std::string_view rest_;
  char separator_;
  char comment_;
  bool plain_;
  std::vector<std::string> cells_;
  std::vector<std::size_t> numbered_comments_;
  std::size_t line_ = 1;
  std::size_t row_line_ = 0;
  bool stops_here_ = false;
  bool quote_is_open_ = false;
};

/// Gives the text as one cell of a CSV that we write: on one line, quoted where need be, and not run by a spreadsheet.
std::string csv_cell(std::string_view text);

}  // namespace gputwin::inline base
