#include "study/sweep/matrix_format.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/io/version.hpp"

namespace gputwin::study {
namespace fs = std::filesystem;
namespace {

constexpr int matrix_version = 1;

std::string label_of(const Field& value) { return value.is_text() ? value.text() : value.json().compact(); }

/// As JSON, so that text stays text. A file that is named counts from the matrix's folder.
std::string assignment_of(const std::string& key, const Field& value, const fs::path& folder) {
  if (key.find('=') != std::string::npos) value.fail("a key has no \"=\"; write it like training.plan.tp");
  if (!value.is_text()) return key + "=" + value.json().compact();
  std::error_code missing;
  const fs::path file = folder / value.text();
  const bool is_file = value.text().find_first_of("/.") != std::string::npos && fs::exists(file, missing);
  return key + "=" + Json(is_file ? fs::absolute(file).string() : value.text()).compact();
}

std::vector<std::string> read_assignments(const Field& field, const fs::path& folder) {
  std::vector<std::string> assignments;
  for (const auto& [key, value] : field.members()) assignments.push_back(assignment_of(key, value, folder));
  return assignments;
}

Axis read_axis(const std::string& name, const Field& field, const fs::path& folder) {
  Axis axis{name};
  if (field.is_object()) {
    for (const auto& [label, keys] : field.members()) axis.levels.push_back({label, read_assignments(keys, folder)});
  } else {
    const auto values = field.items();
    if (std::ssize(values) > most_variants) field.fail(fmt::format("list at most {} values", most_variants));
    for (const Field& value : values) axis.levels.push_back({label_of(value), {assignment_of(name, value, folder)}});
  }
  if (const std::string problem = axis_problem(axis); !problem.empty()) field.fail(problem);
  return axis;
}

std::map<std::string, std::string> read_exclusion(const Field& field, const std::vector<Axis>& axes) {
  std::vector<std::string_view> names;
  names.reserve(axes.size());
  for (const Axis& axis : axes) names.emplace_back(axis.name);
  field.allow(names);
  std::map<std::string, std::string> exclusion;
  for (const auto& [name, value] : field.members()) {
    std::vector<std::string_view> labels;
    for (const Level& level : std::ranges::find(axes, name, &Axis::name)->levels) labels.emplace_back(level.label);
    const std::string& label = exclusion[name] = label_of(value);
    if (std::ranges::find(labels, label) == labels.end()) value.fail("no variant has this; " + suggest(label, labels));
  }
  if (exclusion.empty()) field.fail("this would exclude every variant; name the values to leave out");
  return exclusion;
}

}  // namespace

Matrix load_matrix(const fs::path& path) {
  const Field field = Field::of_file(path);
  if (!field.has("scenario") && !field.has("vary")) return {.scenario = path};
  check_version(field, matrix_version);
  field.allow({"version", "scenario", "set", "vary", "exclude", "seeds", "metrics"});
  Matrix matrix{field["scenario"].path(), read_assignments(field.object_at("set"), path.parent_path())};
  for (const auto& [name, values] : field.object_at("vary").members()) {
    matrix.set_axis(read_axis(name, values, path.parent_path()));
    if (const std::string problem = matrix.size_problem(); !problem.empty()) values.fail(problem);
  }
  if (const auto seeds = field.find("seeds")) {
    if (field.object_at("vary").has("seed")) seeds->fail("\"vary\" also lists seeds; keep one");
    matrix.set_axis(seeds->is_list() ? read_axis("seed", *seeds, {}) : seed_axis(seeds->integer(1, most_variants)));
    if (const std::string problem = matrix.size_problem(); !problem.empty()) seeds->fail(problem);
  }
  if (const auto exclusions = field.find("exclude")) {
    for (const Field& item : exclusions->one_or_many()) matrix.exclusions.push_back(read_exclusion(item, matrix.axes));
  }
  if (const auto metrics = field.find("metrics")) {
    for (const Field& item : metrics->one_or_many()) matrix.metrics.push_back(item.text());
  }
  return matrix;
}

}  // namespace gputwin::study
