#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"

namespace gputwin::inline base {

class CsvRows;

/// This is the one reader of CSV, as programs and spreadsheets save it: commas, semicolons, tabs or bars between cells,
/// quoted cells, any country's numbers and dates, blank rows, `#` comments, and titles above the header.
class Table {
 public:
  struct Options {
    /// Columns that it may have, beside the required ones.
    std::span<const std::string_view> expected;
    /// A file without a header needs the names of its columns, and its separator.
    std::vector<std::string> header;
    char separator = ',';
    char comment = '#';
    /// Between bars nothing is quoted unless the very first cell is, and bars beyond the last column belong to it.
    bool bars_are_plain = false;
    /// Gets a row that has more cells than there are columns, and may join or drop some. Its InputError gets the line.
    std::function<void(std::span<const std::string_view> columns, CsvRows& row)> mend_surplus;
  };

  /// The header is the row near the top that names the most of the required and expected columns, whatever their
  /// letter case, spaces, hyphens and underscores. Any other column goes by `column_name` of its title.
  Table(std::string_view text, std::string origin, std::initializer_list<std::string_view> required);
  Table(std::string_view text, std::string origin, std::initializer_list<std::string_view> required,
        const Options& options);
  static std::string column_name(std::string_view title);
  static Table of_file(const std::filesystem::path& path, std::initializer_list<std::string_view> required);

  [[nodiscard]] std::size_t rows() const { return rows_.size(); }
  /// Leaves out the columns that have no name.
  [[nodiscard]] std::vector<std::string> columns() const;
  [[nodiscard]] bool has(std::string_view column) const;
  [[nodiscard]] std::string_view title(std::string_view column) const;
  /// Gives a text such as "line 12".
  [[nodiscard]] std::string place(std::size_t row) const;
  [[nodiscard]] bool holds_numbers(std::string_view column) const;
  /// Gives the lines of the comments that start like `#12,` and so may have been meant as rows.
  [[nodiscard]] const std::vector<std::size_t>& numbered_comments() const { return numbered_comments_; }
  /// Empty cells may repeat.
  void refuse_repeats(std::string_view column) const;

  /// An absent column reads as empty.
  [[nodiscard]] std::string_view text(std::size_t row, std::string_view column) const;
  /// `unit` may follow it in the cell.
  [[nodiscard]] double number(std::size_t row, std::string_view column, double least, double most,
                              std::string_view unit = "") const;
  [[nodiscard]] int integer(std::size_t row, std::string_view column, int least, int most) const;
  /// The unit is optional. It is defined for Seconds and Bytes.
  template <class Q>
  [[nodiscard]] Q quantity(std::size_t row, std::string_view column) const;
  [[nodiscard]] std::optional<Seconds> date(std::size_t row, std::string_view column) const;
  /// Reads a date, or seconds since 1970.
  [[nodiscard]] Seconds moment(std::size_t row, std::string_view column) const;
  [[nodiscard]] std::size_t position_in(std::size_t row, std::string_view column,
                                        std::span<const std::string_view> names) const;
  [[noreturn]] void fail(std::size_t row, std::string_view column, std::string_view problem_and_fix) const;

 private:
  /// The cells that can be read in only one way show how to read the others.
  struct Conventions {
    std::string decimal_marks;
    std::string group_marks;
    bool day_first = false;
    bool month_first = false;

    void learn(std::string_view cell);
  };
  struct Column {
    std::string name;
    std::string title;
    Conventions conventions;
  };
  struct Row {
    std::size_t line = 0;
    /// This is a position in `cell_starts_`.
    std::uint32_t first_cell = 0;
    std::uint32_t cells = 0;
  };

  void check_header(std::size_t line, std::initializer_list<std::string_view> required) const;
  void mend_surplus(CsvRows& source, const Options& options) const;
  void add_row(CsvRows& source, const Options& options);
  void refuse_totals() const;
  [[nodiscard]] std::size_t position_of(std::string_view column) const;
  [[nodiscard]] std::string_view cell(std::size_t row, std::size_t position) const;
  /// Gives the cell with its number as programs write it. Thousands that would pass `most` are decimals.
  [[nodiscard]] std::string plain_number(std::size_t row, std::string_view column, double most) const;
  [[noreturn]] void fail_on(std::size_t line, std::string_view problem_and_fix) const;

  std::string origin_;
  char separator_ = ',';
  bool is_utf8_ = true;
  std::vector<Column> columns_;
  Conventions conventions_;
  std::vector<Row> rows_;
  std::vector<std::size_t> numbered_comments_;
  /// This holds every cell, end to end, because a string for each would take many times the file's size.
  std::string cells_;
  std::vector<std::uint32_t> cell_starts_{0};
};

}  // namespace gputwin::inline base
