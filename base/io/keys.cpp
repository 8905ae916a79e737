#include "base/io/keys.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace gputwin::inline base {

std::optional<Field> KeyFacts::find_in(const Field& object) const {
  return options.required ? object[name] : object.find(name);
}

void KeyFacts::write_into(Json& object, Json value) const {
  if (value.native().is_null()) return;
  if (options.written == Written::unless_default && initial && value.native() == initial().native()) return;
  object.set(name, std::move(value));
}

Json KeyFacts::property(Definitions& definitions) const {
  Json json = schema(definitions);
  std::string description(meaning);
  if (json.native().contains("description")) description += " " + json.native()["description"].get<std::string>();
  // Draft 7 ignores whatever stands beside a reference.
  if (json.native().contains("$ref")) json = Json::object({{"allOf", std::vector{json}}});
  if (!options.by_default.empty()) {
    description += fmt::format(" The default is {}.", options.by_default);
  } else if (!options.required && initial && !initial().native().is_null()) {
    json.set("default", initial());
  }
  return json.set("description", description);
}

Json object_schema(const std::vector<const KeyFacts*>& keys, Definitions& definitions) {
  Json properties = Json::object();
  std::vector<std::string_view> required;
  for (const KeyFacts* key : keys) {
    properties.set(key->name, key->property(definitions));
    if (key->options.required) required.push_back(key->name);
  }
  Json schema = Json::object({{"type", "object"}, {"additionalProperties", false}, {"properties", properties}});
  if (!required.empty()) schema.set("required", required);
  return schema;
}

}  // namespace gputwin::inline base
