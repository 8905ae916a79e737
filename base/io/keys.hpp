#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/io/values.hpp"
#include "base/transformed.hpp"

// A key of a JSON object is declared once, as a row of that object's table. The table reads the object, refuses
// unknown keys, writes the object in the order of its rows, and gives its JSON Schema. Rules that join several keys
// are functions beside the table.

namespace gputwin::inline base {

enum class Written : std::uint8_t { always, unless_default };

struct KeyOptions {
  bool required = false;
  /// These words end "The default is ...", where the member's initial value does not tell the default.
  std::string_view by_default;
  Written written = Written::always;
  /// `Keys::read` passes over the key, because a rule must come first. `Keys::read_deferred` reads it.
  bool deferred = false;
};

/// This part of a row does not depend on the object's type.
struct KeyFacts {
  std::string_view name;
  Schema schema;
  /// It is a whole sentence.
  std::string_view meaning;
  KeyOptions options;
  /// Writes the initial value of the row's member. A row without a member has none.
  std::function<Json()> initial;

  [[nodiscard]] std::optional<Field> find_in(const Field& object) const;
  void write_into(Json& object, Json value) const;
  [[nodiscard]] Json property(Definitions& definitions) const;
};

Json object_schema(const std::vector<const KeyFacts*>& keys, Definitions& definitions);

/// `Context` is what reading and writing need beside the object, such as the cluster.
template <class Object, class Context = const std::monostate>
struct Key : KeyFacts {
  using Read = std::function<void(const Field&, Object&, Context&)>;
  /// A null leaves the key out.
  using Write = std::function<Json(const Object&, const Context&)>;

  template <class T>
  Key(std::string_view key, T Object::* member, const Value<T>& value, std::string_view says, KeyOptions how = {})
      : KeyFacts{key, value.schema, says, how, [member, write = value.write] { return write(blank().*member); }},
        read([member, read = value.read](const Field& field, Object& object, Context&) {
          object.*member = read(field);
        }),
        write([member, write = value.write](const Object& object, const Context&) { return write(object.*member); }) {}

  template <class T>
  Key(std::string_view key, std::optional<T> Object::* member, const Value<T>& value, std::string_view says,
      KeyOptions how = {})
      : KeyFacts{key, value.schema, says, how},
        read([member, read = value.read](const Field& field, Object& object, Context&) {
          object.*member = read(field);
        }),
        write([member, write = value.write](const Object& object, const Context&) {
          const std::optional<T>& held = object.*member;
          return held ? write(*held) : Json();
        }) {}

  /// This row has no member of its own. Without `reader` a rule reads it, and without `writer` it is not written.
  Key(std::string_view key, Schema takes, std::string_view says, KeyOptions how, Read reader = {}, Write writer = {})
      : KeyFacts{key, std::move(takes), says, how}, read(std::move(reader)), write(std::move(writer)) {}

  Read read;
  Write write;

 private:
  static const Object& blank() {
    static const Object object{};
    return object;
  }
};

template <class Object, class Context = const std::monostate>
class Keys {
 public:
  using Row = Key<Object, Context>;

  /// `name` is that of the object's definition in the schema.
  Keys(std::string_view name, std::vector<Row> rows)
      : name_(name), rows_(std::move(rows)), names_(transformed(rows_, &Row::name)) {}

  template <std::same_as<Row>... Rows>
  Keys(std::string_view name, Row first, Rows... rest)
      : Keys(name, std::vector<Row>{std::move(first), std::move(rest)...}) {}

  /// Refuses unknown keys. A member whose key is absent keeps its value.
  void read(const Field& field, Object& object, Context& context = no_context) const {
    field.allow(names_);
    read_known(field, object, context);
  }

  /// Passes over unknown keys, as in a preset or an object that several tables share.
  void read_known(const Field& field, Object& object, Context& context = no_context) const {
    for (const Row& row : rows_) {
      if (!row.options.deferred) read_row(row, field, object, context);
    }
  }

  void read_deferred(std::string_view key, const Field& field, Object& object, Context& context = no_context) const {
    for (const Row& row : rows_) {
      if (row.name == key) return read_row(row, field, object, context);
    }
    throw std::logic_error("no key is called " + std::string(key));
  }

  [[nodiscard]] Json write(const Object& object, const Context& context = no_context) const {
    Json json = Json::object();
    for (const Row& row : rows_) {
      if (row.write) row.write_into(json, row.write(object, context));
    }
    return json;
  }

  /// The table must outlive the schema.
  [[nodiscard]] Schema schema() const {
    return schemas::named(std::string(name_), [this](Definitions& definitions) {
      return object_schema(transformed(rows_, [](const KeyFacts& row) { return &row; }), definitions);
    });
  }

  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }
  [[nodiscard]] const std::vector<std::string_view>& names() const { return names_; }

 private:
  static constexpr std::monostate no_context{};

  static void read_row(const Row& row, const Field& field, Object& object, Context& context) {
    const auto value = row.find_in(field);
    if (value && row.read) row.read(*value, object, context);
  }

  std::string_view name_;
  std::vector<Row> rows_;
  std::vector<std::string_view> names_;
};

/// Turns a row of a part into a row of the object that holds the part, whose keys then lie among the object's own.
template <class Object, class Part>
Key<Object> within(Part Object::* part, const Key<Part>& row) {
  Key<Object> outer(
      row.name, row.schema, row.meaning, row.options,
      [part, read = row.read](const Field& field, Object& object, auto& context) {
        read(field, object.*part, context);
      },
      [part, write = row.write](const Object& object, auto& context) { return write(object.*part, context); });
  outer.initial = row.initial;
  return outer;
}

/// The row is written only for the objects that pass the test.
template <class Object>
Key<Object> written_if(const auto& test, Key<Object> row) {
  row.write = [test, write = row.write](const Object& object, auto& context) {
    return test(object) ? write(object, context) : Json();
  };
  return row;
}

namespace takes {

/// The table must outlive the value. `check` holds the rules that join several keys.
template <class Object>
Value<Object> object(const Keys<Object>& keys,
                     std::type_identity_t<void (*)(const Field&, const Object&)> check = nullptr) {
  return {[&keys, check](const Field& field) {
            Object read{};
            keys.read(field, read);
            if (check != nullptr) check(field, read);
            return read;
          },
          [&keys](const Object& written) { return keys.write(written); }, keys.schema()};
}

}  // namespace takes
}  // namespace gputwin::inline base
