#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/json.hpp"
#include "base/names.hpp"

namespace gputwin::inline base {

/// A field is a place in a JSON document. Every way of reading it checks the value, and throws an InputError that names
/// the file, the key's path, the value and the fix.
class Field {
 public:
  /// Makes the root of `document`. `origin` names it in errors, and the paths that it holds start from `folder`. Under
  /// the `typed_keys`, whose values come from the command line, they start from the working folder first.
  Field(Json document, std::string origin, std::filesystem::path folder = {}, std::vector<std::string> typed_keys = {});
  static Field of_file(const std::filesystem::path& path);

  [[nodiscard]] bool is_object() const;
  [[nodiscard]] bool is_list() const;
  [[nodiscard]] bool is_text() const;

  /// Refuses any other key, suggesting the nearest.
  void allow(std::span<const std::string_view> keys) const;
  void allow(std::initializer_list<std::string_view> keys) const { allow(std::span(keys.begin(), keys.size())); }
  /// A key whose value is null counts as absent.
  [[nodiscard]] std::optional<Field> find(std::string_view key) const;
  [[nodiscard]] bool has(std::string_view key) const { return find(key).has_value(); }
  /// Refuses an absent key.
  Field operator[](std::string_view key) const;
  /// An absent key reads as an empty object.
  [[nodiscard]] Field object_at(std::string_view key) const;
  [[nodiscard]] std::vector<std::pair<std::string, Field>> members() const;
  /// Gives the member that the text of `name` names, in any letter case. An error blames `name`.
  [[nodiscard]] Field member_named(const Field& name) const;
  [[nodiscard]] std::vector<Field> items() const;
  [[nodiscard]] std::vector<Field> one_or_many() const;

  [[nodiscard]] bool boolean() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string label() const;
  [[nodiscard]] double number(double least, double most) const;
  [[nodiscard]] std::int64_t large_integer(std::int64_t least, std::int64_t most) const;
  [[nodiscard]] int integer(int least, int most) const { return static_cast<int>(large_integer(least, most)); }
  [[nodiscard]] std::filesystem::path path() const;
  template <class Q>
  [[nodiscard]] Q quantity_or_zero() const;
  template <class Q>
  [[nodiscard]] Q quantity() const {
    const Q value = quantity_or_zero<Q>();
    if (!value.positive()) fail("this must be above zero");
    return value;
  }
  /// Gives the position of the text among `names`, whatever its letter case.
  [[nodiscard]] std::size_t position_in(std::span<const std::string_view> names) const;
  template <class Enum>
  [[nodiscard]] Enum choice() const {
    return static_cast<Enum>(position_in(names_of(Enum{})));
  }

  [[noreturn]] void fail(std::string_view problem_and_fix) const;
  /// Blames a key of this object, whether it was given or took its default.
  [[noreturn]] void fail_at(std::string_view key, std::string_view problem_and_fix) const;

  [[nodiscard]] Field root() const;
  [[nodiscard]] const std::string& origin() const;
  [[nodiscard]] const std::filesystem::path& folder() const;
  [[nodiscard]] Json json() const { return Json(*value_); }

 private:
  struct Document;
  [[nodiscard]] Field child(const nlohmann::ordered_json& value, std::string_view step) const;
  [[nodiscard]] std::string path_of(std::string_view step) const;
  void require_object() const;
  [[nodiscard]] bool was_typed() const;

  std::shared_ptr<const Document> document_;
  const nlohmann::ordered_json* value_;
  std::string path_;
};

/// Gives the text of catalogue/`name`.json, which the build compiles in.
std::string_view data_file_text(std::string_view name);

inline Field data_file(std::string_view name) {
  const std::string origin = "built-in " + std::string(name) + ".json";
  return {Json::parse(data_file_text(name), origin), origin};
}

}  // namespace gputwin::inline base
