// The output of `sacct --parsable2`, or the same table after a trip through a spreadsheet.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/error.hpp"
#include "base/io/csv_rows.hpp"
#include "base/io/number_text.hpp"
#include "base/io/quantity_text.hpp"
#include "base/io/table.hpp"
#include "base/io/time_text.hpp"
#include "base/limits.hpp"
#include "traces/job_traces.hpp"
#include "traces/slurm_record.hpp"

namespace gputwin::traces {
namespace {

constexpr auto fields = std::to_array<std::string_view>(
    {"jobid", "jobidraw", "user", "account", "partition", "state", "submit", "eligible", "start", "end", "elapsed",
     "elapsedraw", "timelimit", "timelimitraw", "alloctres", "reqtres", "suspended", "constraints", "nodelist"});

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

class SacctRow {
 public:
  SacctRow(const Table& table, std::size_t row) : table_(table), row_(row) {}

  [[nodiscard]] std::string text(std::string_view column) const { return std::string(table_.text(row_, column)); }

  [[nodiscard]] SlurmRecord record(const std::string& id) const {
    const auto submit = moment("submit");
    if (!submit) table_.fail(row_, "submit", "every job needs this; write it like 2024-05-16T09:30:00");
    const auto end = moment("end");
    SlurmRecord record{.id = id,
                       .place = table_.place(row_),
                       .user = text("user"),
                       .account = text("account"),
                       .partition = text("partition"),
                       .state = text("state"),
                       .constraints = text("constraints"),
                       .node_list = text("nodelist"),
                       .heterogeneous = contains(id, "+"),
                       .submit = *submit,
                       .eligible = moment("eligible"),
                       .start = moment("start"),
                       .suspended = suspended(),
                       .time_limit = time_limit(),
                       .ended = end || !table_.has("end"),
                       .requested = tres("reqtres"),
                       .allocated = tres("alloctres")};
    const bool has_both_ends = record.start && end;
    if (!text("elapsedraw").empty()) {
      record.elapsed = Seconds(whole("elapsedraw"));
    } else if (!text("elapsed").empty() && (!has_both_ends || parse_clock(text("elapsed")))) {
      record.elapsed = clock("elapsed");
    } else if (has_both_ends) {
      record.elapsed = *end - *record.start - record.suspended;
    }
    return record;
  }

 private:
  [[nodiscard]] std::optional<Seconds> moment(std::string_view column) const {
    if (is_one_of(lower_case(table_.text(row_, column)), {"", "unknown", "none"})) return std::nullopt;
    return table_.moment(row_, column);
  }

  /// A spreadsheet turns the usual 00:00:00 into many things, and nothing is lost by reading those as no time.
  [[nodiscard]] Seconds suspended() const {
    return std::min(parse_clock(text("suspended")).value_or(Seconds()), Seconds(limits::job_seconds));
  }

  /// Slurm prints no fraction, so the point in 7.200 is a spreadsheet's.
  [[nodiscard]] double whole(std::string_view column) const {
    const WrittenNumber written(table_.text(row_, column));
    constexpr std::string_view fix = "write whole seconds or minutes, with digits only";
    if (written.ambiguous()) table_.fail(row_, column, fix);
    const double number = table_.number(row_, column, 0, limits::job_seconds);
    if (number != std::floor(number)) table_.fail(row_, column, fix);
    return number;
  }

  [[nodiscard]] Seconds clock(std::string_view column) const {
    const auto time = parse_clock(table_.text(row_, column));
    if (!time || *time > Seconds(limits::job_seconds))
      table_.fail(row_, column, "write it like 02:30:00 or 1-02:30:00");
    return *time;
  }

  [[nodiscard]] std::optional<Seconds> time_limit() const {
    const auto given = [&](std::string_view column) {
      return !is_one_of(lower_case(text(column)), {"", "unlimited", "infinite", "partition_limit", "invalid", "none"});
    };
    Seconds limit;
    if (given("timelimitraw")) {
      limit = Seconds(60 * whole("timelimitraw"));
    } else if (given("timelimit")) {
      limit = clock("timelimit");
    }
    return limit.positive() && limit <= Seconds(limits::job_seconds) ? std::optional(limit) : std::nullopt;
  }

  /// Counts have a suffix that stands for a power of 1024. Memory without one is in MiB.
  [[nodiscard]] Tres tres(std::string_view column) const {
    Tres tres;
    for (const std::string& item : split_names(lower_case(text(column)), ',')) {
      const std::string_view name = std::string_view(item).substr(0, item.find('='));
      std::string_view amount = std::string_view(item).substr(std::min(item.size(), name.size() + 1));
      const std::size_t suffix =
          amount.empty() ? std::string_view::npos : std::string_view("kmgtp").find(amount.back());
      double unit = 1;
      if (suffix != std::string_view::npos) {
        amount.remove_suffix(1);
        unit = std::pow(1024, static_cast<double>(suffix) + (name == "mem" ? -1 : 1));
      }
      const auto count = parse_number(amount);
      if (!count || *count * unit > 1e15) table_.fail(row_, column, "write it like cpu=8,mem=64G,node=1,gres/gpu=2");
      tres.add(name, name == "mem" ? *count * unit : std::round(*count * unit));
    }
    return tres;
  }

  const Table& table_;
  std::size_t row_;
};

using Cells = std::vector<std::string>;
using Columns = std::span<const std::string_view>;
/// So many surplus cells come before each column, and before the end of the row.
using Shifts = std::vector<std::size_t>;

constexpr std::size_t most_surplus = 256;

bool is_free_text(std::string_view column) {
  return is_one_of(column, {"jobname", "constraints", "comment", "admincomment", "systemcomment", "submitline",
                            "workdir", "extra", "container", "wckey", "licenses", "stdin", "stdout", "stderr"});
}

bool is_count_or_time(std::string_view column) {
  return is_one_of(column, {"jobid", "jobidraw", "submit", "eligible", "start", "end", "elapsed", "elapsedraw",
                            "suspended", "timelimit", "timelimitraw"});
}

bool is_tres(std::string_view column) { return is_one_of(column, {"alloctres", "reqtres"}); }

/// Says whether the reader takes a value from the column.
bool is_read(std::string_view column) {
  return is_count_or_time(column) || is_tres(column) ||
         is_one_of(column, {"state", "user", "account", "partition", "nodelist"});
}

bool could_be(std::string_view column, const std::string& cell) {
  if (cell.empty()) return !is_one_of(column, {"jobid", "jobidraw", "state", "submit", "start", "end"});
  if (column.empty()) return false;
  if (is_tres(column)) return contains(cell, "=") && !contains(cell, " ");
  if (column == "state") return cell.size() > 1 && std::isupper(static_cast<unsigned char>(cell[1])) != 0;
  if (!is_count_or_time(column)) return !is_read(column) || !contains(cell, " ") || column == "nodelist";
  return std::isdigit(static_cast<unsigned char>(cell[0])) != 0 ||
         is_one_of(lower_case(cell), {"unknown", "none", "unlimited", "infinite", "partition_limit", "invalid"});
}

/// The ways to share a row's surplus cells among its columns of free text.
class Readings {
 public:
  Readings(Columns columns, const Cells& cells)
      : columns_(columns), surplus_(cells.size() - columns.size()), ends_well_((columns.size() + 1) * (surplus_ + 1)) {
    ends_well_[at(columns.size(), surplus_)] = true;
    for (std::size_t columns_left = columns.size(); columns_left > 0; --columns_left) {
      const std::size_t column = columns_left - 1;
      for (std::size_t unused = 0; unused <= surplus_; ++unused) {
        const std::size_t shift = surplus_ - unused;
        const bool stays = ends_well(column + 1, shift);
        ends_well_[at(column, shift)] = takes_bars(column) ? stays || ends_well(column, shift + 1)
                                                           : stays && could_be(columns[column], cells[column + shift]);
      }
    }
  }

  [[nodiscard]] bool any() const { return ends_well(0, 0); }

  /// Gives the reading in which the first columns take as many cells as they can, or else as few.
  [[nodiscard]] Shifts extreme(bool early) const {
    Shifts shifts{0};
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      std::size_t shift = shifts.back();
      while (takes_bars(column) && ends_well(column, shift + 1) && (early || !ends_well(column + 1, shift))) ++shift;
      shifts.push_back(shift);
    }
    return shifts;
  }

 private:
  [[nodiscard]] std::size_t at(std::size_t column, std::size_t shift) const { return column * (surplus_ + 1) + shift; }
  [[nodiscard]] bool ends_well(std::size_t column, std::size_t shift) const {
    return shift <= surplus_ && ends_well_[at(column, shift)];
  }
  /// A last column that is not read may hold anything.
  [[nodiscard]] bool takes_bars(std::size_t column) const {
    return is_free_text(columns_[column]) ||
           (column + 1 == columns_.size() && !columns_[column].empty() && !is_read(columns_[column]));
  }

  Columns columns_;
  std::size_t surplus_;
  /// An entry says whether the rest of the row can be read from its column on, after its number of surplus cells.
  std::vector<bool> ends_well_;
};

/// Says whether the row is right without its last cells, as it is when sacct --parsable ends each row with a bar.
bool has_only_empty_surplus(Columns columns, const Cells& cells) {
  for (std::size_t at = 0; at < cells.size(); ++at) {
    if (at < columns.size() ? !could_be(columns[at], cells[at]) : !cells[at].empty()) return false;
  }
  return true;
}

[[noreturn]] void refuse(Columns columns, const Cells& cells) {
  std::size_t odd = 0;
  while (odd < columns.size() && could_be(columns[odd], cells[odd])) ++odd;
  throw InputError(
      fmt::format(R"(this row has more cells than the header, and "{}" seems to be the surplus one; remove the | )"
                  "before it, or export the field that holds | last",
                  printable(cells[odd])));
}

Cells joined(const Cells& cells, const Shifts& shifts) {
  Cells whole;
  for (std::size_t column = 0; column + 1 < shifts.size(); ++column) {
    const auto parts = std::span(cells).subspan(column + shifts[column], 1 + shifts[column + 1] - shifts[column]);
    whole.push_back(fmt::format("{}", fmt::join(parts, "|")));
  }
  return whole;
}

/// sacct quotes nothing, so a bar in a job's name or constraint cuts that cell in two. This joins the parts again, by
/// the shapes of the cells around them, or throws an InputError that names the surplus cell.
void join_free_text(Columns columns, CsvRows& row) {
  Cells& cells = row.cells();
  if (!row.plain() || has_only_empty_surplus(columns, cells)) return;
  if (cells.size() - columns.size() > most_surplus) refuse(columns, cells);
  const Readings readings(columns, cells);
  if (!readings.any()) refuse(columns, cells);
  Cells early = joined(cells, readings.extreme(true));
  Cells late = joined(cells, readings.extreme(false));
  bool late_is_likelier = false;
  for (std::size_t column = 0; column < columns.size(); ++column) {
    if (is_read(columns[column]) && early[column] != late[column]) {
      throw InputError(fmt::format(R"(this row has more cells than the header, so its {} could be "{}" or "{}"; )"
                                   "export the fields that hold | side by side",
                                   columns[column], printable(late[column]), printable(early[column])));
    }
    // A bar is part of a constraint's syntax, and rare anywhere else.
    if (columns[column] == "constraints")
      late_is_likelier = std::ranges::count(late[column], '|') > std::ranges::count(early[column], '|');
  }
  cells = std::move(late_is_likelier ? late : early);
}

Table table_of(const TraceFile& file) {
  Table::Options options{.expected = fields, .bars_are_plain = true, .mend_surplus = join_free_text};
  if (const auto columns = file.options.find("columns")) {
    for (const Field& item : columns->one_or_many()) {
      std::string names = item.text();
      std::ranges::replace(names, '|', ',');
      std::ranges::move(split_names(names, ','), std::back_inserter(options.header));
    }
    options.separator = '|';
  }
  Table table(file.text, file.path.string(), {}, options);
  const bool has_length = table.has("end") || table.has("elapsed") || table.has("elapsedraw");
  if (!(table.has("jobid") || table.has("jobidraw")) || !table.has("submit") || !table.has("start") || !has_length ||
      !table.has("alloctres")) {
    throw InputError(
        fmt::format("{}: a field is missing; run sacct with --parsable2 and at least "
                    "--format=JobID,Submit,Start,End,AllocTRES",
                    file.path.string()));
  }
  return table;
}

}  // namespace

JobEntries read_sacct_table(const TraceFile& file) {
  const Table table = table_of(file);
  const std::string_view id_column = table.has("jobid") ? "jobid" : "jobidraw";
  JobEntries jobs;
  std::vector<SlurmRecord> records;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const SacctRow cells(table, row);
    const std::string id = cells.text(id_column);
    if (contains(id, "E+") && parse_number(WrittenNumber(id).plain)) {
      table.fail(row, id_column, "a spreadsheet has rounded this; give the file that sacct wrote");
    } else if (contains(id, ".")) {
      jobs.skip("a step of a job", table.place(row));
    } else if (lower_case(id) == id_column) {
      jobs.skip("a repeated header", table.place(row));
    } else {
      records.push_back(cells.record(id));
    }
  }
  return slurm_jobs(records, file.path.string(), file.options, std::move(jobs));
}

}  // namespace gputwin::traces
