#include "study/sweep/matrix.hpp"

#include <boost/crc.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <optional>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/io/json.hpp"
#include "base/sorting.hpp"
#include "base/text.hpp"

namespace gputwin::study {
namespace {

std::vector<std::string_view> split_values(std::string_view text) {
  std::vector<std::string_view> values;
  int depth = 0;
  bool quoted = false;
  std::size_t start = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (quoted && letter == '\\') ++at;
    if (letter == '"') quoted = !quoted;
    if (quoted) continue;
    if (letter == '[' || letter == '{') ++depth;
    if (letter == ']' || letter == '}') --depth;
    if (letter != ',' || depth != 0) continue;
    values.push_back(trimmed(text.substr(start, at - start)));
    start = at + 1;
  }
  if (quoted || depth != 0) throw InputError("a quote or a bracket is not closed; mend that");
  values.push_back(trimmed(text.substr(start)));
  return values;
}

void add_levels(Axis& axis, std::string_view value) {
  const auto add = [&](const std::string& label) { axis.levels.push_back({label, {axis.name + "=" + label}}); };
  if (value.empty()) throw InputError("a value is empty; remove the stray comma, or write null for the default");
  const std::size_t dots = value.find("..");
  const auto first = dots == std::string_view::npos ? std::nullopt : whole_number<int>(value.substr(0, dots));
  const auto last = first ? whole_number<int>(value.substr(dots + 2)) : std::nullopt;
  if (!first || !last) {
    add(std::string(value));
    return;
  }
  if (*last < *first || std::int64_t{*last} - *first + std::ssize(axis.levels) >= most_variants) {
    throw InputError(fmt::format("write a range upwards, and with at most {} values", most_variants));
  }
  for (std::int64_t number = *first; number <= *last; ++number) add(std::to_string(number));
}

/// The name is readable, and safe in any shell and file system. Its digest keeps apart labels that read the same.
std::string folder_name(const std::vector<Axis>& axes, const std::vector<std::string>& labels) {
  constexpr std::size_t longest_label = 24;
  constexpr std::size_t longest_name = 100;
  std::map<std::string, std::string> settings;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) settings[axes[axis].name] = labels[axis];
  std::string name;
  Json identity = Json::object();
  for (const auto& [key, label] : settings) {
    name += fmt::format("{}={}_", key.substr(key.rfind('.') + 1), label.substr(0, longest_label));
    identity.set(key, label);
  }
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0 && std::strchr("=_.", letter) == nullptr; },
      '-');
  name.erase(0, name.find_first_not_of("-.="));
  return name.substr(0, longest_name) + digest_of(identity.compact()).substr(0, 10);
}

double bytes_of(const std::vector<std::string>& texts) {
  std::size_t bytes = 0;
  for (const std::string& text : texts) bytes += sizeof(std::string) + text.size();
  return static_cast<double>(bytes);
}

bool is_excluded(const Variant& variant, const Matrix& matrix) {
  return std::ranges::any_of(matrix.exclusions, [&](const auto& exclusion) {
    std::size_t matches = 0;
    for (std::size_t axis = 0; axis < matrix.axes.size(); ++axis) {
      const auto wanted = exclusion.find(matrix.axes[axis].name);
      if (wanted != exclusion.end() && wanted->second == variant.labels[axis]) ++matches;
    }
    return matches == exclusion.size();
  });
}

}  // namespace

void Matrix::set_axis(Axis axis) {
  const auto same = std::ranges::find(axes, axis.name, &Axis::name);
  if (same == axes.end()) {
    axes.push_back(std::move(axis));
  } else {
    *same = std::move(axis);
  }
  sort_by(axes, &Axis::repeats);
}

std::string Matrix::size_problem() const {
  if (axes.size() > limits::sweep_axes)
    return fmt::format("a matrix may have {} axes; vary fewer keys", limits::sweep_axes);
  double count = 1;
  double mean_bytes = bytes_of(assignments);
  for (const Axis& axis : axes) {
    const auto levels = static_cast<double>(axis.levels.size());
    count *= levels;
    for (const Level& level : axis.levels)
      mean_bytes += (bytes_of(level.assignments) + bytes_of({level.label})) / levels;
  }
  if (count > most_variants) {
    return fmt::format("the matrix has {:.0f} variants and the most is {}; vary fewer values", count, most_variants);
  }
  if (count * mean_bytes <= limits::sweep_bytes) return "";
  return fmt::format("the variants' settings pass {} MiB; put long values in files", limits::sweep_bytes >> 20U);
}

std::vector<Variant> Matrix::variants() const {
  if (const std::string problem = size_problem(); !problem.empty()) throw InputError(problem);
  std::vector<Variant> all{{.assignments = assignments}};
  for (const Axis& axis : axes) {
    const std::vector<Variant> starts = std::exchange(all, {});
    for (const Variant& start : starts) {
      for (const Level& level : axis.levels) {
        Variant& variant = all.emplace_back(start);
        variant.labels.push_back(level.label);
        variant.assignments.insert(variant.assignments.end(), level.assignments.begin(), level.assignments.end());
      }
    }
  }
  std::erase_if(all, [&](const Variant& variant) { return is_excluded(variant, *this); });
  for (Variant& variant : all) variant.folder = folder_name(axes, variant.labels);
  return all;
}

std::string axis_problem(const Axis& axis) {
  if (axis.name.empty()) return "the key is missing; name one, like training.plan.tp";
  if (axis.levels.empty()) return "list at least one value";
  std::set<std::string_view> labels;
  for (const Level& level : axis.levels) {
    const bool is_new = labels.insert(level.label).second;
    if (!is_new) return fmt::format("{} is listed twice; keep one", printable(level.label));
  }
  return "";
}

Axis parse_axis(std::string_view text) {
  try {
    const std::size_t equals = text.find('=');
    if (equals == std::string_view::npos) throw InputError("write KEY=A,B,..., like training.plan.tp=1,2,4");
    Axis axis{std::string(trimmed(text.substr(0, equals)))};
    for (const std::string_view value : split_values(text.substr(equals + 1))) add_levels(axis, value);
    if (const std::string problem = axis_problem(axis); !problem.empty()) throw InputError(problem);
    return axis;
  } catch (const InputError& error) {
    throw InputError(fmt::format("--vary {}: {}", printable(text), error.what()));
  }
}

Axis seed_axis(int count) { return parse_axis(fmt::format("seed=1..{}", count)); }

std::string digest_of(std::string_view text) {
  // The digest is CRC-64/XZ, which guards against change and not against forgery.
  boost::crc_optimal<64, 0x42F0E1EBA9EA3693U, ~std::uint64_t{0}, ~std::uint64_t{0}, true, true> crc;
  crc.process_bytes(text.data(), text.size());
  return fmt::format("{:016x}", crc.checksum());
}

}  // namespace gputwin::study
