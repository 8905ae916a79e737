#include "calibrate/import/tool_output.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/io/plain_text.hpp"
#include "base/io/quantity_text.hpp"
#include "base/text.hpp"

namespace gputwin::calibrate {
namespace {

constexpr std::string_view decimal_digits = "0123456789";

/// Gives the length of the colour code or the `[1,0]<stdout>:` that the text starts with. Either may be inside a word.
std::size_t decoration_at(std::string_view text) {
  constexpr std::size_t longest = 40;
  text = text.substr(0, longest);
  if (text.starts_with("\x1b[")) {
    const std::size_t end = text.find_first_not_of("0123456789;", 2);
    return end == std::string_view::npos ? 0 : end + 1;
  }
  if (!text.starts_with('[')) return 0;
  const std::size_t end = text.find_first_not_of("0123456789,", 1);
  if (end == std::string_view::npos) return 0;
  for (const std::string_view tag : {"]<stdout>:", "]<stderr>:"}) {
    if (text.substr(end).starts_with(tag)) return end + tag.size();
  }
  return 0;
}

/// srun --label starts each line with "12: ".
std::string_view without_label(std::string_view line) {
  const std::size_t end = line.find_first_not_of(decimal_digits);
  const bool labelled =
      end > 0 && end != std::string_view::npos && (line.substr(end) == ":" || line.substr(end).starts_with(": "));
  return labelled ? trimmed(line.substr(end + 1)) : line;
}

}  // namespace

ToolOutput::ToolOutput(std::string_view raw, std::string origin) : origin_(std::move(origin)) {
  check_line_count(raw, origin_);
  while (!raw.empty()) {
    const std::size_t decoration = decoration_at(raw);
    if (decoration == 0) text_ += raw.front();
    raw.remove_prefix(std::max<std::size_t>(decoration, 1));
  }
  text_ = with_plain_spacing(text_);
  for (std::size_t start = 0; start < text_.size();) {
    const std::size_t end = std::min(text_.find('\n', start), text_.size());
    lines_.push_back(without_label(trimmed(std::string_view(text_).substr(start, end - start))));
    start = end + 1;
  }
}

std::string ToolOutput::message(std::string_view text) const { return fmt::format("{}: {}", origin_, text); }

std::string ToolOutput::message(std::size_t line, std::string_view text) const {
  return message(fmt::format(R"(line {}: "{}": {})", line + 1, printable(lines_.at(line)), text));
}

std::string_view ToolOutput::without_origin(std::string_view message) const {
  return message.starts_with(origin_ + ": ") ? message.substr(origin_.size() + 2) : message;
}

void ToolOutput::fail(std::string_view problem_and_fix) const { throw InputError(message(problem_and_fix)); }

void ToolOutput::fail(std::size_t line, std::string_view problem_and_fix) const {
  throw InputError(message(line, problem_and_fix));
}

std::optional<double> reading(std::string_view word) {
  constexpr double smallest = 1e-6;
  constexpr double largest = 1e15;
  const auto number = parse_number(word);
  return number && *number >= smallest && *number < largest ? number : std::nullopt;
}

}  // namespace gputwin::calibrate
