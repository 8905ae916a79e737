#include "base/io/schema.hpp"

#include <nlohmann/json.hpp>

namespace gputwin::inline base {

Json Definitions::refer(std::string_view name, const Schema& schema) {
  // The name is taken before the schema is made, which ends the recursion of an object that holds its own kind.
  const auto [entry, is_new] = by_name_.try_emplace(std::string(name));
  if (is_new) entry->second = schema(*this);
  return Json::object({{"$ref", "#/definitions/" + entry->first}});
}

Json Definitions::json() const {
  Json json = Json::object();
  for (const auto& [name, schema] : by_name_) json.set(name, schema);
  return json;
}

namespace schemas {

Schema literal(Json schema) {
  return [schema = std::move(schema)](Definitions& /*definitions*/) { return schema; };
}

Schema named(std::string name, Schema schema) {
  return [name = std::move(name), schema = std::move(schema)](Definitions& definitions) {
    return definitions.refer(name, schema);
  };
}

Schema any_of(std::vector<Schema> choices) {
  return [choices = std::move(choices)](Definitions& definitions) {
    Json list = Json::array();
    for (const Schema& choice : choices) list.push(choice(definitions));
    return Json::object({{"anyOf", list}});
  };
}

Schema list_of(Schema item) {
  return [item = std::move(item)](Definitions& definitions) {
    return Json::object({{"type", "array"}, {"items", item(definitions)}});
  };
}

Schema of_length(Schema list, int least, int most) {
  return with(with(std::move(list), "minItems", least), "maxItems", most);
}

Schema one_or_many(Schema item) {
  Schema list = list_of(item);
  return any_of({std::move(item), std::move(list)});
}

Schema map_of(Schema value) {
  return [value = std::move(value)](Definitions& definitions) {
    return Json::object({{"type", "object"}, {"additionalProperties", value(definitions)}});
  };
}

Schema needing_any_of(Schema object, const std::vector<std::vector<std::string_view>>& key_sets) {
  Json choices = Json::array();
  for (const auto& keys : key_sets) choices.push(Json::object({{"required", keys}}));
  return with(std::move(object), "anyOf", std::move(choices));
}

Schema with(Schema schema, std::string keyword, Json value) {
  return
      [schema = std::move(schema), keyword = std::move(keyword), value = std::move(value)](Definitions& definitions) {
        Json json = schema(definitions);
        // Draft 7 ignores whatever stands beside a reference.
        if (json.native().contains("$ref")) json = Json::object({{"allOf", std::vector{json}}});
        return json.set(keyword, value);
      };
}

}  // namespace schemas
}  // namespace gputwin::inline base
