#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/json.hpp"

namespace gputwin::inline base {

class Definitions;

/// Gives the JSON Schema of a value. It is a function, so that a run pays nothing and an object may hold its own kind.
using Schema = std::function<Json(Definitions&)>;

class Definitions {
 public:
  /// Adds the definition the first time, and gives a reference to it.
  Json refer(std::string_view name, const Schema& schema);
  [[nodiscard]] Json json() const;

 private:
  std::map<std::string, Json, std::less<>> by_name_;
};

namespace schemas {

Schema literal(Json schema);
Schema named(std::string name, Schema schema);
Schema any_of(std::vector<Schema> choices);
Schema list_of(Schema item);
Schema of_length(Schema list, int least, int most);
Schema one_or_many(Schema item);
/// The user chooses the keys of such an object.
Schema map_of(Schema value);
/// The object must have all the keys of at least one of these sets.
Schema needing_any_of(Schema object, const std::vector<std::vector<std::string_view>>& key_sets);
/// Adds a keyword, such as `maxItems` or `oneOf`.
Schema with(Schema schema, std::string keyword, Json value);

}  // namespace schemas
}  // namespace gputwin::inline base
