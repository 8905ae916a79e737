#include "base/io/field.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/io/quantity_text.hpp"

namespace gputwin::inline base {

struct Field::Document {
  Json root;
  std::string origin;
  std::filesystem::path folder;
  std::vector<std::string> typed_keys;
};

Field::Field(Json document, std::string origin, std::filesystem::path folder, std::vector<std::string> typed_keys)
    : document_(std::make_shared<Document>(
          Document{std::move(document), std::move(origin), std::move(folder), std::move(typed_keys)})),
      value_(&document_->root.native()) {}

Field Field::of_file(const std::filesystem::path& path) {
  return {Json::parse(read_text_file(path), path.string()), path.string(), path.parent_path()};
}

Field Field::root() const {
  Field field = *this;
  field.value_ = &document_->root.native();
  field.path_.clear();
  return field;
}

const std::string& Field::origin() const { return document_->origin; }
const std::filesystem::path& Field::folder() const { return document_->folder; }

bool Field::is_object() const { return value_->is_object(); }
bool Field::is_list() const { return value_->is_array(); }
bool Field::is_text() const { return value_->is_string(); }

std::string Field::path_of(std::string_view step) const {
  return path_.empty() ? printable(step) : path_ + "." + printable(step);
}

Field Field::child(const nlohmann::ordered_json& value, std::string_view step) const {
  Field field = *this;
  field.value_ = &value;
  field.path_ = path_of(step);
  return field;
}

void Field::require_object() const {
  if (!is_object()) fail("an object is needed here; write {\"key\": value, ...}");
}

void Field::allow(std::span<const std::string_view> keys) const {
  require_object();
  for (const auto& [key, value] : value_->items()) {
    if (std::ranges::find(keys, key) == keys.end()) child(value, key).fail("unknown key; " + suggest(key, keys));
  }
}

std::optional<Field> Field::find(std::string_view key) const {
  require_object();
  const auto found = value_->find(key);
  if (found == value_->end() || found->is_null()) return std::nullopt;
  return child(*found, key);
}

Field Field::operator[](std::string_view key) const {
  if (auto field = find(key)) return *std::move(field);
  fail_at(key, "this key is required; add it");
}

Field Field::object_at(std::string_view key) const {
  static const Json empty = Json::object();
  return find(key).value_or(child(empty.native(), key));
}

std::vector<std::pair<std::string, Field>> Field::members() const {
  require_object();
  std::vector<std::pair<std::string, Field>> members;
  for (const auto& [key, value] : value_->items()) members.emplace_back(key, child(value, key));
  return members;
}

Field Field::member_named(const Field& name) const {
  const auto all = members();
  return all[name.position_in(names_in(all, &std::pair<std::string, Field>::first))].second;
}

std::vector<Field> Field::items() const {
  if (!is_list()) fail("a list is needed here; write [item, ...]");
  std::vector<Field> items;
  items.reserve(value_->size());
  for (const auto& value : *value_) items.push_back(child(value, std::to_string(items.size())));
  return items;
}

std::vector<Field> Field::one_or_many() const { return is_list() ? items() : std::vector{*this}; }

bool Field::boolean() const {
  if (!value_->is_boolean()) fail("write true or false, without quotes");
  return value_->get<bool>();
}

std::string Field::text() const {
  if (!is_text()) fail("text is needed here; put it in double quotes");
  return value_->get<std::string>();
}

std::string Field::label() const { return value_->is_number() ? value_->dump() : text(); }

double Field::number(double least, double most) const {
  const double number = value_->is_number() ? value_->get<double>() : NAN;
  if (std::isnan(number) || number < least || number > most) {
    fail(fmt::format("write a number from {:.10g} to {:.10g}{}", least, most, is_text() ? ", without quotes" : ""));
  }
  return number;
}

std::int64_t Field::large_integer(std::int64_t least, std::int64_t most) const {
  const double number = value_->is_number() ? value_->get<double>() : NAN;
  if (number < static_cast<double>(least) || number > static_cast<double>(most) || number != std::floor(number)) {
    fail(fmt::format("write a whole number from {} to {}{}", least, most, is_text() ? ", without quotes" : ""));
  }
  return static_cast<std::int64_t>(number);
}

bool Field::was_typed() const {
  return std::ranges::any_of(document_->typed_keys,
                             [this](const std::string& key) { return path_ == key || path_.starts_with(key + "."); });
}

std::filesystem::path Field::path() const {
  std::string written = text();
  if (written.empty() || printable(written, written.size()) != written) {
    fail("write the path of a file, with / between its folders");
  }
  std::error_code error;
  if (was_typed() && std::filesystem::exists(written, error)) return std::filesystem::absolute(written);
  // Windows writes backslashes.
  if (!std::filesystem::exists(document_->folder / written, error)) std::ranges::replace(written, '\\', '/');
  const std::filesystem::path found = document_->folder / written;
  if (std::filesystem::exists(found, error)) return found;
  if (was_typed()) fail("there is no such file; a path on the command line starts from the working folder");
  fail(fmt::format("there is no file {}; a relative path starts from the folder of the file that names it",
                   printable(found.string(), 200)));
}

template <class Q>
Q Field::quantity_or_zero() const {
  try {
    return parse_plausible_quantity<Q>(is_text() ? text() : json().compact(), path_);
  } catch (const InputError& error) {
    fail(error.what());
  }
}

template Seconds Field::quantity_or_zero() const;
template Bytes Field::quantity_or_zero() const;
template Bandwidth Field::quantity_or_zero() const;
template Flops Field::quantity_or_zero() const;
template FlopRate Field::quantity_or_zero() const;
template Watts Field::quantity_or_zero() const;

std::size_t Field::position_in(std::span<const std::string_view> names) const {
  const std::string word(trimmed(is_text() ? text() : json().compact()));
  auto found = std::ranges::find(names, word);
  if (found == names.end()) found = std::ranges::find(names, lower_case(word), lower_case);
  if (found == names.end()) fail(fmt::format("unknown value; use one of: {}", fmt::join(names, ", ")));
  return static_cast<std::size_t>(found - names.begin());
}

void Field::fail(std::string_view problem_and_fix) const {
  const std::string value = printable(json().compact());
  throw InputError(
      fmt::format("{}: {}: {}", document_->origin, path_.empty() ? value : path_ + " = " + value, problem_and_fix));
}

void Field::fail_at(std::string_view key, std::string_view problem_and_fix) const {
  if (const auto field = find(key)) field->fail(problem_and_fix);
  throw InputError(fmt::format("{}: {} (not given): {}", document_->origin, path_of(key), problem_and_fix));
}

}  // namespace gputwin::inline base
