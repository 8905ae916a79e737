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
  const Json value = schema(definitions);
  std::string description(meaning);
  if (!description.ends_with('.')) description += '.';
  if (value.native().contains("description")) description += " " + value.native()["description"].get<std::string>();
  if (!options.by_default.empty()) description += fmt::format(" The default is {}.", options.by_default);
  Json json = schemas::with(schemas::literal(value), "description", description)(definitions);
  const bool shows_initial = options.by_default.empty() && !options.required && initial;
  if (shows_initial && !initial().native().is_null()) json.set("default", initial());
  return json;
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
