#include "base/io/table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/error.hpp"
#include "base/io/csv_rows.hpp"
#include "base/io/files.hpp"
#include "base/io/number_text.hpp"
#include "base/io/plain_text.hpp"
#include "base/io/quantity_text.hpp"
#include "base/io/time_text.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"

namespace gputwin::inline base {
namespace {

std::string without_joiners(std::string_view title) {
  std::string letters = Table::column_name(title);
  std::erase(letters, '_');
  return letters;
}

/// Finds the names that a reader looks for, under any spelling.
class WantedColumns {
 public:
  WantedColumns(std::initializer_list<std::string_view> required, std::span<const std::string_view> expected)
      : names_(required) {
    names_.insert(names_.end(), expected.begin(), expected.end());
    std::ranges::transform(names_, std::back_inserter(letters_), without_joiners);
  }

  [[nodiscard]] const std::vector<std::string_view>& names() const { return names_; }

  [[nodiscard]] std::optional<std::string_view> find(std::string_view title) const {
    constexpr std::size_t longest = 100;
    const auto found = title.size() > longest ? letters_.end() : std::ranges::find(letters_, without_joiners(title));
    return found == letters_.end() ? std::nullopt : std::optional(names_[found - letters_.begin()]);
  }

 private:
  std::vector<std::string_view> names_;
  std::vector<std::string> letters_;
};

CsvRows rows_of(std::string_view text, char separator, const Table::Options& options) {
  return {text, separator, options.comment, options.bars_are_plain && separator == '|' && !text.starts_with('"')};
}

/// Advances to the row near the top that names the most of the wanted columns, under any separator.
std::optional<CsvRows> at_likeliest_header(std::string_view text, const WantedColumns& wanted,
                                           const Table::Options& options) {
  constexpr int rows_searched = 50;
  std::optional<CsvRows> best;
  std::ptrdiff_t most_matches = 0;
  for (const char separator : {',', ';', '\t', '|'}) {
    CsvRows rows = rows_of(text, separator, options);
    for (int searched = 0; searched < rows_searched && rows.advance(); ++searched) {
      const auto matches =
          std::ranges::count_if(rows.cells(), [&](const std::string& cell) { return wanted.find(cell).has_value(); });
      if (matches <= most_matches) continue;
      most_matches = matches;
      best = rows;
    }
  }
  return best;
}

void add_mark(std::string& marks, char mark) {
  if (mark != 0 && marks.find(mark) == std::string_view::npos) marks += mark;
}

}  // namespace

void Table::Conventions::learn(std::string_view cell) {
  if (cell.empty() || cell[0] < '0' || cell[0] > '9') return;
  const std::size_t mark = cell.find_first_not_of("0123456789");
  if (mark == std::string_view::npos) return;
  if (cell[mark] != '/' && cell[mark] != '-') {
    const WrittenNumber number(cell);
    if (number.ambiguous()) return;
    add_mark(decimal_marks, number.decimal_mark);
    add_mark(group_marks, number.group_mark);
  } else if (mark <= 2) {
    const bool by_day = parse_timestamp(cell, DateOrder::day_first).has_value();
    const bool by_month = parse_timestamp(cell, DateOrder::month_first).has_value();
    if (by_day && !by_month) day_first = true;
    if (by_month && !by_day) month_first = true;
  }
}

std::string Table::column_name(std::string_view title) {
  std::string name = lower_case(with_plain_spacing(title));
  std::ranges::replace_if(name, [](char letter) { return letter == ' ' || letter == '-'; }, '_');
  return name;
}

Table::Table(std::string_view text, std::string origin, std::initializer_list<std::string_view> required)
    : Table(text, std::move(origin), required, Options{}) {}

Table::Table(std::string_view text, std::string origin, std::initializer_list<std::string_view> required,
             const Options& options)
    : origin_(std::move(origin)) {
  check_line_count(text, origin_);
  is_utf8_ = is_utf8(text);
  const WantedColumns wanted(required, options.expected);
  std::optional<CsvRows> source =
      options.header.empty() ? at_likeliest_header(text, wanted, options) : rows_of(text, options.separator, options);
  if (!source) {
    throw InputError(fmt::format("{}: no header row found; start with a row that names {} {}", origin_,
                                 options.expected.empty() ? "the columns" : "some of the columns",
                                 fmt::join(wanted.names(), ", ")));
  }
  if (source->quote_is_open()) fail_on(source->line(), "a quote is never closed; close it");
  separator_ = source->separator();
  for (const std::string& title : options.header.empty() ? source->cells() : options.header) {
    const auto name = wanted.find(title);
    columns_.push_back({name ? std::string(*name) : column_name(title), title});
  }
  check_header(source->line(), required);
  while (source->advance()) add_row(*source, options);
  numbered_comments_ = source->numbered_comments();
  refuse_totals();
  for (const Column& column : columns_) {
    for (const char mark : column.conventions.decimal_marks) add_mark(conventions_.decimal_marks, mark);
    conventions_.day_first = conventions_.day_first || column.conventions.day_first;
    conventions_.month_first = conventions_.month_first || column.conventions.month_first;
  }
}

void Table::check_header(std::size_t line, std::initializer_list<std::string_view> required) const {
  if (columns_.size() > limits::columns) fail_on(line, fmt::format("over {} columns; keep fewer", limits::columns));
  for (const std::string_view name : required) {
    if (has(name)) continue;
    fail_on(line, fmt::format("there is no column \"{}\"; the header needs {}", name, fmt::join(required, ", ")));
  }
  auto named = columns();
  std::ranges::sort(named);
  if (const auto repeated = std::ranges::adjacent_find(named); repeated != named.end()) {
    fail_on(line, fmt::format("the column \"{}\" is given twice; keep one", printable(*repeated)));
  }
}

void Table::mend_surplus(CsvRows& source, const Options& options) const {
  try {
    options.mend_surplus(names_in(columns_, &Column::name), source);
  } catch (const InputError& error) {
    fail_on(source.line(), error.what());
  }
}

void Table::add_row(CsvRows& source, const Options& options) {
  std::vector<std::string>& cells = source.cells();
  const std::size_t width = columns_.size();
  if (source.quote_is_open()) fail_on(source.line(), "a quote is never closed; close it");
  if (cells.size() > limits::columns) fail_on(source.line(), fmt::format("over {} cells; keep fewer", limits::columns));
  if (rows() == limits::jobs) fail_on(source.line(), fmt::format("over {} rows; give a part of them", limits::jobs));
  if (source.stops_here() && cells.size() < width && !rows_.empty() && rows_.back().cells == width) {
    fail_on(source.line(), "the file stops within this row; copy it again, or end the line if the row is whole");
  }
  if (cells.size() > width && options.mend_surplus) mend_surplus(source, options);
  while (cells.size() > width && cells.back().empty()) cells.pop_back();
  if (cells.size() > width && !source.plain()) {
    fail_on(source.line(), fmt::format("{} cells under {} columns; put quotes around a cell that holds '{}'",
                                       cells.size(), width, separator_));
  }
  for (std::size_t extra = width; extra < cells.size(); ++extra) cells[width - 1] += separator_ + cells[extra];
  cells.resize(std::min(cells.size(), width));
  rows_.push_back({.line = source.line(),
                   .first_cell = static_cast<std::uint32_t>(cell_starts_.size() - 1),
                   .cells = static_cast<std::uint32_t>(cells.size())});
  for (std::size_t position = 0; position < cells.size(); ++position) {
    columns_[position].conventions.learn(cells[position]);
    cells_ += cells[position];
    cell_starts_.push_back(static_cast<std::uint32_t>(cells_.size()));
  }
}

/// Such a row would pass for one more job or measurement.
void Table::refuse_totals() const {
  constexpr std::size_t last_rows = 3;
  constexpr auto labels =
      std::to_array<std::string_view>({"total", "totals", "grand total", "subtotal", "sum", "average"});
  for (std::size_t row = std::max(rows(), last_rows + 1) - last_rows; row < rows(); ++row) {
    std::string first;
    for (std::size_t at = 0; at < columns_.size() && first.empty(); ++at) first = lower_case(cell(row, at));
    if (first.ends_with(':')) first.pop_back();
    if (std::ranges::count(labels, first) > 0)
      fail_on(rows_[row].line, "this looks like a row of totals; remove it, or give it another name");
  }
}

Table Table::of_file(const std::filesystem::path& path, std::initializer_list<std::string_view> required) {
  return {read_text_file(path), path.string(), required};
}

std::vector<std::string> Table::columns() const {
  std::vector<std::string> named;
  for (const Column& column : columns_) {
    if (!column.name.empty()) named.push_back(column.name);
  }
  return named;
}

std::size_t Table::position_of(std::string_view column) const {
  return static_cast<std::size_t>(std::ranges::find(columns_, column, &Column::name) - columns_.begin());
}

bool Table::has(std::string_view column) const { return position_of(column) < columns_.size(); }

std::string_view Table::title(std::string_view column) const { return columns_.at(position_of(column)).title; }

std::string Table::place(std::size_t row) const { return fmt::format("line {}", rows_.at(row).line); }

bool Table::holds_numbers(std::string_view column) const {
  const std::size_t position = position_of(column);
  for (std::size_t row = 0; row < rows(); ++row) {
    if (parse_number(WrittenNumber(cell(row, position)).plain)) return true;
  }
  return false;
}

void Table::refuse_repeats(std::string_view column) const {
  const std::size_t position = position_of(column);
  std::unordered_map<std::string_view, std::size_t> first_rows;
  for (std::size_t row = 0; row < rows(); ++row) {
    const auto [first, is_new] = first_rows.try_emplace(cell(row, position), row);
    if (is_new || first->first.empty()) continue;
    fail(row, column, fmt::format("{} has this too; remove one row, or give each its own", place(first->second)));
  }
}

std::string_view Table::cell(std::size_t row, std::size_t position) const {
  if (position >= rows_.at(row).cells) return {};
  const std::size_t index = rows_[row].first_cell + position;
  return std::string_view(cells_).substr(cell_starts_[index], cell_starts_[index + 1] - cell_starts_[index]);
}

std::string_view Table::text(std::size_t row, std::string_view column) const {
  const std::string_view found = cell(row, position_of(column));
  if (!is_utf8_ && !is_utf8(found)) {
    fail_on(rows_[row].line, fmt::format("{} is not UTF-8; save the file as CSV UTF-8", printable(column)));
  }
  return found;
}

std::string Table::plain_number(std::size_t row, std::string_view column, double most) const {
  WrittenNumber number(text(row, column));
  if (!number.ambiguous()) return std::move(number.plain);
  const char mark = number.decimal_mark;
  const Conventions& own = columns_[position_of(column)].conventions;
  const bool marks_decimals = own.decimal_marks.find(mark) != std::string_view::npos;
  const bool marks_thousands = own.group_marks.find(mark) != std::string_view::npos;
  if (marks_decimals != marks_thousands) return marks_decimals ? number.plain : number.as_thousands();
  // Spreadsheets put semicolons between cells where the comma is for decimals.
  const bool usual = (mark == ',') == (separator_ == ';');
  const bool rivalled =
      (separator_ == ',' ? own : conventions_).decimal_marks.find(mark == ',' ? '.' : ',') != std::string_view::npos;
  if ((usual && !rivalled && !marks_thousands) || parse_number(number.as_thousands()) > most) return number.plain;
  fail(row, column,
       fmt::format("this {} could mark thousands or decimals; leave it out, or add a fourth decimal",
                   mark == ',' ? "comma" : "point"));
}

template <class Q>
Q Table::quantity(std::size_t row, std::string_view column) const {
  const std::string plain = plain_number(row, column, largest_quantity);
  try {
    return parse_plausible_quantity<Q>(plain, column);
  } catch (const InputError& error) {
    fail(row, column, error.what());
  }
}

template Seconds Table::quantity(std::size_t, std::string_view) const;
template Bytes Table::quantity(std::size_t, std::string_view) const;

std::optional<Seconds> Table::date(std::size_t row, std::string_view column) const {
  const std::string_view written = text(row, column);
  if (const auto plain = parse_timestamp(written)) return plain;
  const auto by_day = parse_timestamp(written, DateOrder::day_first);
  const auto by_month = parse_timestamp(written, DateOrder::month_first);
  if (by_day == by_month) return by_day;
  if (conventions_.day_first != conventions_.month_first) return conventions_.day_first ? by_day : by_month;
  fail(row, column, "the order of day and month is ambiguous; write the date like 2024-05-16 09:30:00");
}

Seconds Table::moment(std::size_t row, std::string_view column) const {
  if (const auto found = date(row, column)) return *found;
  const auto seconds = parse_number(WrittenNumber(text(row, column)).plain);
  // A spreadsheet's count of days would pass for a moment in 1970.
  constexpr double earliest = 1e8;
  if (!seconds || *seconds < earliest || *seconds > limits::job_seconds) {
    fail(row, column, "write a date with its year first, like 2024-05-16T09:30:00, or seconds since 1970");
  }
  return Seconds(*seconds);
}

double Table::number(std::size_t row, std::string_view column, double least, double most, std::string_view unit) const {
  std::string plain = plain_number(row, column, most);
  if (plain.ends_with(unit)) plain.resize(plain.size() - unit.size());
  const auto value = parse_number(plain);
  if (!value || *value < least || *value > most) {
    fail(row, column,
         fmt::format("write a number from {:.10g} to {:.10g}{}{}", least, most, unit.empty() ? "" : ", in ", unit));
  }
  return *value;
}

int Table::integer(std::size_t row, std::string_view column, int least, int most) const {
  const double value = number(row, column, least, most);
  if (value != std::floor(value)) fail(row, column, "write a whole number");
  return static_cast<int>(value);
}

std::size_t Table::position_in(std::size_t row, std::string_view column,
                               std::span<const std::string_view> names) const {
  const auto found = std::ranges::find(names, lower_case(text(row, column)));
  if (found == names.end()) fail(row, column, fmt::format("use one of: {}", fmt::join(names, ", ")));
  return static_cast<std::size_t>(found - names.begin());
}

void Table::fail(std::size_t row, std::string_view column, std::string_view problem_and_fix) const {
  fail_on(rows_.at(row).line,
          fmt::format("{} = \"{}\": {}", printable(column), printable(text(row, column)), problem_and_fix));
}

void Table::fail_on(std::size_t line, std::string_view problem_and_fix) const {
  throw InputError(fmt::format("{}: line {}: {}", origin_, line, problem_and_fix));
}

}  // namespace gputwin::inline base
