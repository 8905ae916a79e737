// Our own table: the keys of a job as columns.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "base/error.hpp"
#include "base/io/number_text.hpp"
#include "base/io/quantity_text.hpp"
#include "base/io/time_text.hpp"
#include "traces/readers.hpp"

namespace gputwin::traces {
namespace {

constexpr std::string_view speed_prefix = "speed:";

class RowValues final : public JobValues {
 public:
  RowValues(const Table& table, std::size_t row) : table_(table), row_(row) {}

  [[nodiscard]] bool has(std::string_view key) const override { return !table_.text(row_, key).empty(); }
  [[nodiscard]] std::string text(std::string_view key) const override { return std::string(table_.text(row_, key)); }
  [[nodiscard]] double number(std::string_view key, double least, double most) const override {
    return table_.number(row_, key, least, most);
  }
  [[nodiscard]] Seconds time(std::string_view key) const override {
    if (key != "submit") return table_.quantity<Seconds>(row_, key);
    if (const auto date = table_.date(row_, key)) return *date;
    if (std::ranges::count_if(table_.text(row_, key), [](char mark) { return mark == '/' || mark == '-'; }) > 1)
      fail(key, "this is no date of the calendar; write it like 2024-05-16 09:30:00");
    return table_.quantity<Seconds>(row_, key);
  }
  [[nodiscard]] Bytes size(std::string_view key) const override { return table_.quantity<Bytes>(row_, key); }
  [[nodiscard]] bool truth(std::string_view key) const override {
    constexpr auto words = std::to_array<std::string_view>({"false", "true", "no", "yes", "0", "1"});
    return table_.position_in(row_, key, words) % 2 == 1;
  }
  [[noreturn]] void fail(std::string_view key, std::string_view problem_and_mend) const override {
    table_.fail(row_, key, problem_and_mend);
  }

 private:
  const Table& table_;
  std::size_t row_;
};

/// The columns of speeds, each with its GPU. Any column that is neither a key nor to be ignored is refused.
std::vector<std::pair<std::string, std::string>> speed_columns(const Table& table, const TraceFile& file,
                                                               std::span<const std::string_view> known) {
  std::vector<std::string> ignored;
  if (const auto names = file.options.find("ignore_columns")) {
    for (const Field& name : names->one_or_many()) ignored.push_back(Table::column_name(name.text()));
  }
  std::vector<std::pair<std::string, std::string>> speeds;
  for (const std::string& column : table.columns()) {
    if (std::ranges::count(ignored, column) > 0 || std::ranges::count(known, column) > 0) continue;
    if (!column.starts_with(speed_prefix)) {
      throw InputError(fmt::format(R"({}: unknown column "{}"; list it in jobs.ignore_columns, or {})",
                                   file.path.string(), printable(column), suggest(column, known)));
    }
    speeds.emplace_back(column, trimmed(table.title(column).substr(speed_prefix.size())));
  }
  std::ranges::sort(speeds);
  return speeds;
}

/// A cell holds the path of a file with a training object, or the object itself.
Field training_in(const RowValues& values, const TraceFile& file, std::string_view place) {
  const std::string cell = values.text("training");
  const std::string origin = fmt::format("{}: {}: training", file.path.string(), place);
  const Field field(cell.starts_with('{') ? Json::parse(cell, origin) : Json(cell), origin, file.path.parent_path());
  return field.is_text() ? Field::of_file(field.path()) : field;
}

std::optional<Checkpoint> checkpoint_in(const RowValues& values) {
  if (!values.has("checkpoint_interval")) return std::nullopt;
  const Seconds interval = values.time("checkpoint_interval");
  if (interval < Seconds(1)) values.fail("checkpoint_interval", "save at most once a second; check the unit");
  return Checkpoint{interval, values.has("checkpoint_cost") ? values.time("checkpoint_cost") : Seconds()};
}

/// A cell holds them like cpu:30s|gpu:10s.
void read_phases_in(const RowValues& values, const std::string& origin, JobEntry& entry) {
  Json phases = Json::array();
  for (const std::string& phase : split_names(lower_case(values.text("phases")), '|')) {
    const auto parts = split_names(phase, ':');
    if (parts.size() != 2) values.fail("phases", "write them like cpu:30s|gpu:10s");
    phases.push(Json::object({{parts[0], Json::parse_or_text(parts[1])}}));
  }
  read_job({Json::object({{"phases", phases}}), origin}, entry);
}

/// A spreadsheet saves a date that has lost its format as days since 1900, and some programs write 20240516. Either
/// would pass for seconds.
void refuse_day_numbers(const Table& table) {
  constexpr double in_2009 = 40'000;
  constexpr double in_2050 = 55'000;
  constexpr std::size_t compact_length = 8;
  bool serial = true;
  bool compact = true;
  bool has_time_of_day = false;
  for (std::size_t row = 0; row < table.rows() && (serial || compact); ++row) {
    const std::string_view cell = table.text(row, "submit");
    const double days = parse_number(WrittenNumber(cell).plain).value_or(0);
    serial = serial && days >= in_2009 && days <= in_2050;
    compact = compact && cell.size() == compact_length && cell.starts_with("20") &&
              parse_timestamp(fmt::format("{}-{}-{}", cell.substr(0, 4), cell.substr(4, 2), cell.substr(6)));
    has_time_of_day = has_time_of_day || days != std::floor(days);
  }
  if ((!serial && !compact) || (table.rows() < 2 && !has_time_of_day)) return;
  table.fail(0, "submit", "these could be numbers for days; write dates like 2024-05-16, or put s after seconds");
}

/// A spreadsheet's sums are often under the jobs with no label.
void refuse_bare_last_row(const Table& table) {
  const auto is_bare = [&](std::size_t row) {
    return table.text(row, "id").empty() && table.text(row, "submit").empty();
  };
  if (table.rows() < 3) return;
  const std::size_t last = table.rows() - 1;
  if (!is_bare(last) || std::ranges::any_of(std::views::iota(std::size_t{0}, last), is_bare)) return;
  table.fail(last, table.has("id") ? "id" : "submit",
             "only this row lacks it, so it looks like a row of totals; remove the row, or fill this in");
}

}  // namespace

JobEntries read_csv_jobs(const TraceFile& file) {
  std::vector<std::string_view> known(job_keys().begin(), job_keys().end());
  std::erase(known, "speed");
  std::erase(known, "checkpoint");
  known.insert(known.end(), {"checkpoint_interval", "checkpoint_cost"});
  const Table table(file.text, file.path.string(), {}, {.expected = known});
  const auto speeds = speed_columns(table, file, known);
  table.refuse_repeats("id");
  refuse_day_numbers(table);
  refuse_bare_last_row(table);
  std::map<std::string, Field> trainings;
  std::size_t dated = 0;
  JobEntries trace;
  for (const std::size_t line : table.numbered_comments())
    trace.skip("a # starts a comment, unless the id is in quotes", fmt::format("line {}", line));
  trace.entries.reserve(table.rows());
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const RowValues values(table, row);
    JobEntry& entry = trace.entries.emplace_back();
    read_plain_job_keys(values, entry);
    entry.job.gpu_types = split_names(table.text(row, "gpu_type"), '|');
    entry.job.recorded_on = split_names(table.text(row, "recorded_on"), '|');
    entry.job.resources = split_names(table.text(row, "resource"), '|');
    if (values.has("phases")) read_phases_in(values, file.path.string() + ": " + table.place(row), entry);
    for (const auto& [column, gpu] : speeds) {
      if (values.has(column)) entry.job.speed.emplace_back(gpu, values.number(column, 0, most_job_speed));
    }
    entry.job.checkpoint = checkpoint_in(values);
    if (const std::string cell = values.text("training"); !cell.empty()) {
      if (!trainings.contains(cell)) trainings.emplace(cell, training_in(values, file, table.place(row)));
      entry.training = trainings.at(cell);
    }
    if (table.date(row, "submit")) ++dated;
    if (dated > 0 && dated <= row)
      values.fail("submit", "dates and lengths of time are mixed in this column; use one kind");
  }
  if (dated > 0) trace.start_at_zero();
  return trace;
}

}  // namespace gputwin::traces
