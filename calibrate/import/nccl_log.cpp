#include "calibrate/import/nccl_log.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>
#include <utility>

#include "base/io/quantity_text.hpp"
#include "base/limits.hpp"

namespace gputwin::calibrate {
namespace {

bool has_word(const Words& words, std::string_view word) { return std::ranges::find(words, word) != words.end(); }

std::string_view word_after(const Words& words, std::string_view key) {
  const auto found = std::ranges::find(words, key);
  return found == words.end() || found + 1 == words.end() ? "" : *(found + 1);
}

bool is_word(std::string_view text) { return std::isalpha(static_cast<unsigned char>(text.front())) != 0; }

std::optional<double> element_bytes(std::string_view type) {
  if (type == "double" || type.ends_with("64")) return 8;
  if (type == "float" || type.ends_with("32")) return 4;
  if (type == "half" || type.ends_with("16")) return 2;
  return type.ends_with("int8") || type.starts_with("f8") ? std::optional(1.0) : std::nullopt;
}

/// Gives half of the last digit that is printed.
double rounding_of(std::string_view number) {
  const std::size_t exponent = std::min(number.find_first_of("eE"), number.size());
  const std::size_t point = number.find('.');
  const double decimals = point < exponent ? static_cast<double>(exponent - point - 1) : 0;
  std::string_view power = number.substr(std::min(exponent + 1, number.size()));
  if (power.starts_with('+')) power.remove_prefix(1);
  return std::pow(10, parse_number(power).value_or(0) - decimals) / 2;
}

bool is_ellipsis(std::string_view line) {
  const std::size_t start = line.find_first_not_of("# \t[(<");
  if (start == std::string_view::npos) return false;
  line.remove_prefix(start);
  return line.starts_with("...") || line.starts_with("…") || line.starts_with("snip");
}

/// Gives an empty text unless the line names a test program, such as ./build/all_reduce_perf.
std::string_view program_in(std::string_view line) {
  const std::size_t end = line.rfind("_perf");
  if (end == std::string_view::npos || contains(line, "concluded")) return {};
  line = line.substr(0, end);
  return line.substr(line.find_last_of(" \t/\"'=") + 1);
}

/// Counts the words that pdsh, kubectl or a CI service puts before every line, from the two lines of a table's head.
std::size_t words_of_prefix(const std::vector<std::string_view>& lines) {
  const auto before_hash = [](std::string_view line) { return split(line.substr(0, line.find('#')), " \t").size(); };
  for (std::size_t at = 0; at + 1 < lines.size(); ++at) {
    if (!contains(lines[at], "busbw") || !contains(lines[at], "#") || !contains(lines[at + 1], "#")) continue;
    return before_hash(lines[at]) == before_hash(lines[at + 1]) ? before_hash(lines[at]) : 0;
  }
  return 0;
}

std::string_view without_words(std::string_view line, std::size_t count) {
  for (; count > 0 && !line.empty() && !line.starts_with('#'); --count)
    line = trimmed(line.substr(std::min(line.find_first_of(" \t#"), line.size())));
  return line;
}

bool tells_of_failure(std::string_view line) {
  return contains(line, "Test NCCL failure") || contains(line, "Test CUDA failure") || contains(line, "Test failure") ||
         contains(line, "Test timeout");
}

std::size_t debug_mark(std::string_view line) { return std::min(line.find("] NCCL INFO"), line.find(" NCCL WARN")); }

/// NCCL writes "host:pid:thread [device] NCCL INFO ..." wherever the cursor is, even within a row.
std::string_view without_debug(std::string_view line) {
  if (debug_mark(line) == std::string_view::npos) return line.substr(0, line.find("NCCL version"));
  const std::size_t space = line.find_last_of(" \t", line.find(':'));
  return space == std::string_view::npos ? "" : line.substr(0, space);
}

class NcclLogParser {
 public:
  NcclLog parse(const ToolOutput& output) {
    const std::size_t prefix = words_of_prefix(output.lines());
    for (line_ = 0; line_ < output.lines().size(); ++line_) {
      const std::string_view line = without_words(output.lines()[line_], prefix);
      if (!log_.failure && tells_of_failure(line)) log_.failure = line_;
      if (debug_mark(line) != std::string_view::npos) note_network(line.substr(debug_mark(line)));
      read(without_debug(line));
    }
    return std::move(log_);
  }

 private:
  void note_network(std::string_view message) {
    if (contains(message, "NET/IB : Using")) {
      const Words ports = split(message.substr(0, message.find(';')));
      const auto count = [&](std::string_view kind) {
        return static_cast<int>(
            std::ranges::count_if(ports, [&](auto text) { return text.starts_with('[') && contains(text, kind); }));
      };
      const bool infiniband = count("/IB") >= count("/RoCE");
      log_.network = infiniband ? NetworkKind::infiniband : NetworkKind::roce;
      if (const int nics = count(infiniband ? "/IB" : "/RoCE"); nics > 0)
        log_.nics = std::min(nics, limits::gpus_per_node);
    } else if (contains(message, "Selected Provider is") || contains(message, "Selected provider is")) {
      if (contains(message, "efa")) log_.network = NetworkKind::efa;
      if (contains(message, "cxi")) log_.network = NetworkKind::slingshot;
    } else if (contains(message, "Using network Socket")) {
      log_.network = NetworkKind::ethernet;
      log_.nics.reset();
    }
  }

  void begin_run() {
    has_table_ = false;
    in_table_ = false;
    log_.runs.push_back({.line = line_, .program = program_});
    program_.clear();
  }

  NcclRun& coming_run() {
    if (log_.runs.empty() || has_table_) begin_run();
    return log_.runs.back();
  }

  void read(std::string_view line) {
    const Words words = split(line, " \t#");
    if (words.empty()) return;
    if (const std::string_view program = program_in(line); !program.empty()) {
      program_ = program;
    } else if (words[0] == "nThread") {
      begin_run();
      log_.runs.back().one_thread = whole_number(word_after(words, "nGpus"), limits::gpus).value_or(1) > 1;
    } else if (words[0] == "Rank") {
      read_rank(line, words);
    } else if (words[0] == "size" && has_word(words, "busbw")) {
      read_header(words);
    } else if (contains(line, "Out of bounds values") && !log_.runs.empty()) {
      log_.runs.back().wrong_results |= contains(line, "FAILED");
      in_table_ = false;
    } else if (is_ellipsis(line)) {
      if (!log_.runs.empty() && !has_table_) log_.runs.back().elided = true;
    } else if (!line.starts_with('#') && parse_number(words[0])) {
      if (!in_table_ && !times_launches_ && is_nccl_row(words)) begin_headless_table(words);
      if (in_table_) read_cells(words);
    }
  }

  void read_rank(std::string_view line, const Words& words) {
    const auto rank = whole_number(word_after(words, "Rank"), limits::gpus - 1);
    if (!rank || !has_word(words, "device")) return;
    NcclRun& run = coming_run();
    run.ranks[*rank] = {std::string(word_after(words, "on")), std::string(between(line, "]", "\n")),
                        whole_number(word_after(words, "device"), limits::gpus_per_node - 1).value_or(0)};
    run.split = run.split || whole_number(word_after(words, "Group"), limits::gpus).value_or(0) > 0;
  }

  void read_header(const Words& words) {
    NcclRun& run = coming_run();
    if (has_word(words, "redop")) run.reduction = "";
    if (has_word(words, "root")) run.root = "";
    has_table_ = true;
    // With -C the column holds the host's time to launch.
    in_table_ = has_word(words, "time");
    times_launches_ = !in_table_;
  }

  /// A row ends with four cells for each of its two halves, so its length shows which columns stand before them.
  void begin_headless_table(const Words& row) {
    constexpr std::size_t plain_cells = 11;
    NcclRun& run = coming_run();
    const bool reduces = is_word(row[3]);
    if (reduces) run.reduction = "";
    if (row.size() > plain_cells + (reduces ? 1 : 0)) run.root = "";
    has_table_ = true;
    in_table_ = true;
  }

  /// A row that a debug message cut in two is joined again.
  void read_cells(const Words& words) {
    const bool starts_row = words.size() >= 3 && is_word(words[2]) && words[2] != "N/A";
    if (starts_row && !cells_.empty()) log_.broken_rows.push_back(cells_line_);
    if (starts_row) {
      cells_.clear();
      cells_line_ = line_;
    } else if (cells_.empty()) {
      return;
    }
    cells_.insert(cells_.end(), words.begin(), words.end());
    NcclRun& run = log_.runs.back();
    std::size_t at = 3;
    if (run.reduction && at < cells_.size() && is_word(cells_[at])) {
      run.reduction = cells_[at];
      ++at;
    }
    if (run.root && at < cells_.size()) {
      run.root = cells_[at];
      ++at;
    }
    constexpr std::size_t half = 4;
    if (cells_.size() < at + half) return;
    add_row(cells_, at, run);
    cells_.clear();
  }

  /// `at` is the column of the first time.
  void add_row(const Words& cells, std::size_t at, NcclRun& run) {
    if (cells[0] == "0") return;
    const auto bytes = reading(cells[0]);
    const auto time = reading(cells[at]);
    const auto bus = parse_number(cells[at + 2]);
    if (!bytes || *bytes < 1 || !time || !bus) {
      log_.broken_rows.push_back(cells_line_);
      return;
    }
    NcclRun::Row row{.bytes = Bytes(*bytes), .time = microseconds(*time), .bus = gigabytes_per_second(*bus)};
    row.time_rounding = microseconds(rounding_of(cells[at]));
    row.bus_rounding = gigabytes_per_second(rounding_of(cells[at + 2]));
    // An excerpt may lack the line that sums up the column of wrong values.
    run.wrong_results |= whole_number(cells[at + 3], std::numeric_limits<int>::max()).value_or(0) > 0;
    const auto count = reading(cells[1]);
    if (const auto element = element_bytes(cells[2]); element && count) row.shares = *bytes / (*count * *element);
    if (const auto second = cells.size() > at + 4 ? reading(cells[at + 4]) : std::nullopt)
      row.in_place = microseconds(*second);
    run.rows.push_back(row);
  }

  NcclLog log_;
  std::size_t line_ = 0;
  /// A log names the program before the run that it belongs to.
  std::string program_;
  bool has_table_ = false;
  bool in_table_ = false;
  bool times_launches_ = false;
  Words cells_;
  std::size_t cells_line_ = 0;
};

}  // namespace

bool is_nccl_row(const Words& words) {
  return words.size() >= 11 && words.size() <= 13 && parse_number(words[0]) && parse_number(words[1]) &&
         is_word(words[2]) && element_bytes(words[2]);
}

NcclLog parse_nccl_log(const ToolOutput& output) { return NcclLogParser().parse(output); }

}  // namespace gputwin::calibrate
