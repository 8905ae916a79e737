// The output of `sacct --parsable2`, or the same table after a trip through a spreadsheet.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/io/number_text.hpp"
#include "base/io/quantity_text.hpp"
#include "base/io/time_text.hpp"
#include "base/limits.hpp"
#include "traces/readers.hpp"
#include "traces/sacct_bars.hpp"
#include "traces/slurm_record.hpp"

namespace gputwin::traces {
namespace {

constexpr auto fields = std::to_array<std::string_view>(
    {"jobid", "jobidraw", "user", "account", "partition", "state", "submit", "eligible", "start", "end", "elapsed",
     "elapsedraw", "timelimit", "timelimitraw", "alloctres", "reqtres", "suspended", "constraints", "nodelist"});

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
                       .heterogeneous = id.find('+') != std::string::npos,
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
    const std::string cell = lower_case(table_.text(row_, column));
    if (cell.empty() || cell == "unknown" || cell == "none") return std::nullopt;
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
    constexpr auto no_limit =
        std::to_array<std::string_view>({"", "unlimited", "infinite", "partition_limit", "invalid", "none"});
    const auto given = [&](std::string_view column) {
      return std::ranges::count(no_limit, lower_case(text(column))) == 0;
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
      const std::size_t equals = item.find('=');
      const std::string_view name = std::string_view(item).substr(0, equals);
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
    if (id.find("E+") != std::string::npos && parse_number(WrittenNumber(id).plain)) {
      table.fail(row, id_column, "a spreadsheet has rounded this; give the file that sacct wrote");
    } else if (id.find('.') != std::string::npos) {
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
