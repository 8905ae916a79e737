#include <fmt/format.h>

#include <algorithm>

#include "base/io/keys.hpp"
#include "base/io/version.hpp"
#include "base/transformed.hpp"
#include "study/sweep/matrix.hpp"

namespace gputwin::study {
namespace fs = std::filesystem;
namespace {

constexpr int matrix_version = 1;

std::string label_of(const Field& value) { return value.is_text() ? value.text() : value.json().compact(); }

/// The value is written as JSON, so that text stays text. A file that it names counts from the matrix's folder.
std::string assignment_of(const std::string& key, const Field& value) {
  if (key.find('=') != std::string::npos) value.fail("a key has no \"=\"; write it like training.plan.tp");
  if (!value.is_text()) return key + "=" + value.json().compact();
  std::error_code missing;
  const fs::path file = value.folder() / value.text();
  const bool is_file = value.text().find_first_of("/.") != std::string::npos && fs::exists(file, missing);
  return key + "=" + Json(is_file ? fs::absolute(file).string() : value.text()).compact();
}

std::vector<std::string> read_assignments(const Field& field) {
  return transformed(field.members(), [](const auto& member) { return assignment_of(member.first, member.second); });
}

Axis read_axis(const std::string& name, const Field& field) {
  Axis axis{name};
  if (field.is_object()) {
    for (const auto& [label, keys] : field.members()) axis.levels.push_back({label, read_assignments(keys)});
  } else {
    const auto values = field.items();
    if (std::ssize(values) > most_variants) field.fail(fmt::format("list at most {} values", most_variants));
    for (const Field& value : values) axis.levels.push_back({label_of(value), {assignment_of(name, value)}});
  }
  if (const std::string problem = axis_problem(axis); !problem.empty()) field.fail(problem);
  return axis;
}

void add_axis(const Field& field, Axis axis, Matrix& matrix) {
  matrix.set_axis(std::move(axis));
  if (const std::string problem = matrix.size_problem(); !problem.empty()) field.fail(problem);
}

std::map<std::string, std::string> read_exclusion(const Field& field, const std::vector<Axis>& axes) {
  field.allow(names_in(axes, &Axis::name));
  std::map<std::string, std::string> exclusion;
  for (const auto& [name, value] : field.members()) {
    const auto labels = names_in(std::ranges::find(axes, name, &Axis::name)->levels, &Level::label);
    const std::string label = label_of(value);
    if (std::ranges::find(labels, label) == labels.end()) value.fail("no variant has this; " + suggest(label, labels));
    exclusion[name] = label;
  }
  if (exclusion.empty()) field.fail("this would exclude every variant; name the values to leave out");
  return exclusion;
}

/// The rows are read in order, and "exclude" names the axes of the rows before it.
Keys<Matrix> matrix_keys() {
  using Row = Key<Matrix>;
  const Schema any_value = schemas::literal(Json::object());
  const Schema values = schemas::list_of(any_value);
  const Schema settings = schemas::map_of(any_value);
  return {
      "matrix",
      Row("version", takes::integer(1, matrix_version).schema, "The file has this version of the format.",
          {.by_default = "the newest"}),
      Row("scenario", takes::text().schema, "The variants start from the scenario at this path.", {.required = true},
          [](const Field& field, Matrix& matrix, auto&) { matrix.scenario = field.path(); }),
      Row("set", settings, "Every variant gets these keys.", {.by_default = "none"},
          [](const Field& field, Matrix& matrix, auto&) { matrix.assignments = read_assignments(field); }),
      Row("vary", schemas::map_of(schemas::any_of({values, schemas::map_of(settings)})),
          "Each key has a list of values, or is a name for sets of keys that change together.", {.by_default = "none"},
          [](const Field& field, Matrix& matrix, auto&) {
            for (const auto& [name, levels] : field.members()) add_axis(levels, read_axis(name, levels), matrix);
          }),
      Row("seeds", schemas::any_of({takes::integer(1, most_variants).schema, values}),
          "Each variant is repeated with the seeds from 1 to this number, or with the seeds listed.",
          {.by_default = "the scenario's seed"},
          [](const Field& field, Matrix& matrix, auto&) {
            if (std::ranges::any_of(matrix.axes, &Axis::repeats)) field.fail("\"vary\" also lists seeds; keep one");
            add_axis(field, field.is_list() ? read_axis("seed", field) : seed_axis(field.integer(1, most_variants)),
                     matrix);
          }),
      Row("exclude", schemas::one_or_many(settings), "These combinations are left out.", {.by_default = "none"},
          [](const Field& field, Matrix& matrix, auto&) {
            for (const Field& item : field.one_or_many())
              matrix.exclusions.push_back(read_exclusion(item, matrix.axes));
          }),
      Row("metrics", &Matrix::metrics, takes::one_or_many(takes::text()), "The table shows these keys of the results.",
          {.by_default = "the workload's main figures"})};
}

}  // namespace

Matrix load_matrix(const fs::path& path) {
  const Field field = Field::of_file(path);
  if (!field.has("scenario") && !field.has("vary")) return {.scenario = path};
  check_version(field, matrix_version);
  Matrix matrix;
  matrix_keys().read(field, matrix);
  return matrix;
}

}  // namespace gputwin::study
