#include "base/io/ranges.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "base/limits.hpp"
#include "base/text.hpp"

namespace gputwin::inline base {
namespace {

using Names = std::vector<std::string>;

/// Commas inside brackets do not count.
std::vector<std::string_view> split_at_commas(std::string_view text) {
  std::vector<std::string_view> pieces;
  std::size_t start = 0;
  bool bracketed = false;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    if (i == text.size() || (text[i] == ',' && !bracketed)) {
      pieces.push_back(trimmed(text.substr(start, i - start)));
      start = i + 1;
    } else if (text[i] == '[' || text[i] == ']') {
      bracketed = text[i] == '[';
    }
  }
  return pieces;
}

struct Range {
  std::size_t first = 0;
  std::size_t last = 0;
  /// Leading zeros count.
  std::size_t digits = 0;
};

/// A part is a text and the numbers that follow it, such as g[01-04,07].
struct Part {
  std::string_view text;
  std::vector<Range> ranges;
  std::size_t count = 0;
  /// The longest number has this many digits.
  std::size_t widest = 0;
};

std::optional<Part> parse_ranges(std::string_view text) {
  constexpr std::size_t most_digits = 10;
  Part part;
  for (const std::string_view piece : split_at_commas(text)) {
    const std::size_t dash = piece.find('-');
    const std::string_view from = trimmed(piece.substr(0, dash));
    const auto first = whole_number<unsigned>(from);
    const auto last = dash == std::string_view::npos ? first : whole_number<unsigned>(trimmed(piece.substr(dash + 1)));
    if (!first || !last || *last < *first || from.size() > most_digits) return std::nullopt;
    part.ranges.push_back({*first, *last, from.size()});
    part.widest = std::max({part.widest, from.size(), std::to_string(*last).size()});
    part.count += std::size_t{*last} - *first + 1;
  }
  return part;
}

/// The last part has no numbers.
std::optional<std::vector<Part>> parse_host(std::string_view text) {
  std::vector<Part> parts;
  std::size_t name_bytes = 0;
  for (std::size_t open = text.find('['); open != std::string_view::npos; open = text.find('[')) {
    const std::size_t close = text.find(']');
    auto part = close == std::string_view::npos || close < open ? std::nullopt
                                                                : parse_ranges(text.substr(open + 1, close - open - 1));
    if (!part) return std::nullopt;
    name_bytes += open + part->widest;
    if (name_bytes > limits::host_name_bytes) return std::nullopt;
    part->text = text.substr(0, open);
    parts.push_back(*std::move(part));
    text.remove_prefix(close + 1);
  }
  name_bytes += text.size();
  if (name_bytes == 0 || name_bytes > limits::host_name_bytes || text.find(']') != std::string_view::npos) {
    return std::nullopt;
  }
  parts.push_back({.text = text, .count = 1});
  return parts;
}

void add_names(const std::string& start, std::span<const Part> parts, Names& names) {
  if (parts.empty() || parts[0].ranges.empty()) {
    names.push_back(parts.empty() ? start : start + std::string(parts[0].text));
    return;
  }
  for (const Range& range : parts[0].ranges) {
    for (std::size_t number = range.first; number <= range.last; ++number) {
      add_names(fmt::format("{}{}{:0{}}", start, parts[0].text, number, range.digits), parts.subspan(1), names);
    }
  }
}

}  // namespace

std::optional<Names> expand_numbers(std::string_view text, std::size_t most) {
  const auto part = parse_ranges(text);
  if (!part || part->count > most) return std::nullopt;
  Names numbers;
  add_names("", {&*part, 1}, numbers);
  return numbers;
}

std::optional<Names> expand_hosts(std::string_view text, std::size_t most) {
  // They are counted first, as a short text can stand for very many.
  std::vector<std::vector<Part>> patterns;
  double count = 0;
  for (const std::string_view piece : split_at_commas(text)) {
    auto parts = parse_host(piece);
    if (!parts) return std::nullopt;
    double product = 1;
    for (const Part& part : *parts) product *= static_cast<double>(part.count);
    count += product;
    if (count > static_cast<double>(most)) return std::nullopt;
    patterns.push_back(*std::move(parts));
  }
  Names hosts;
  for (const std::vector<Part>& parts : patterns) add_names("", parts, hosts);
  return hosts;
}

std::string compress_hosts(const std::vector<std::string>& hosts) {
  const auto stem_of = [](const std::string& host) { return host.find_last_not_of("0123456789") + 1; };
  const auto successor = [&](const std::string& host) -> std::optional<std::string> {
    constexpr std::size_t most_digits = 9;
    const std::string digits = host.substr(stem_of(host));
    if (digits.empty() || digits.size() > most_digits) return std::nullopt;
    return fmt::format("{}{:0{}}", host.substr(0, stem_of(host)), std::stoi(digits) + 1, digits.size());
  };
  std::vector<std::string> runs;
  for (std::size_t first = 0; first < hosts.size();) {
    std::size_t last = first;
    while (last + 1 < hosts.size() && hosts[last + 1] == successor(hosts[last])) ++last;
    const std::size_t stem = stem_of(hosts[first]);
    runs.push_back(last == first ? hosts[first]
                                 : fmt::format("{}[{}-{}]", hosts[first].substr(0, stem), hosts[first].substr(stem),
                                               hosts[last].substr(stem)));
    first = last + 1;
  }
  return fmt::format("{}", fmt::join(runs, ","));
}

std::string_view short_host_name(std::string_view host) {
  return host.find_first_not_of("0123456789.") == std::string_view::npos ? host : host.substr(0, host.find('.'));
}

}  // namespace gputwin::inline base
