#include "base/io/assumption_format.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/io/keys.hpp"

namespace gputwin::inline base {
namespace {

constexpr int most_assumptions = 10'000;
constexpr int longest_text = 4'000;

/// An absent key gives null.
Json value_at(const Json& object, std::string_view path) {
  const nlohmann::ordered_json* value = &object.native();
  while (!path.empty()) {
    const std::string step(path.substr(0, path.find('.')));
    if (!value->contains(step)) return {};
    value = &value->at(step);
    path.remove_prefix(std::min(path.size(), step.size() + 1));
  }
  return Json(*value);
}

Value<std::string> sentence() {
  const auto read = [](const Field& field) {
    std::string text = field.text();
    if (text.size() > longest_text) field.fail(fmt::format("write at most {} characters", longest_text));
    return text;
  };
  return {read, takes::text().write, schemas::with(takes::text().schema, "maxLength", longest_text)};
}

const Keys<Assumption>& assumption_keys() {
  static const Keys<Assumption> keys(
      "assumption",
      Key("text", &Assumption::text, sentence(), "This sentence says what was guessed.", {.required = true}),
      Key("key", &Assumption::key, takes::text(), "The guess is about this dotted path, beside the list.",
          {.required = true}),
      Key<Assumption>("value", schemas::literal(Json::object()), "The entry holds only while the key has this value.",
                      {.by_default = "null, which stands for an absent key"}));
  return keys;
}

}  // namespace

Assumptions read_assumptions(const Field& object) {
  const auto list = object.find("assumed");
  if (!list) return {};
  const std::vector<Field> items = list->one_or_many();
  if (items.size() > most_assumptions) list->fail(fmt::format("list at most {} assumptions", most_assumptions));
  const Json values = object.json();
  Assumptions assumptions;
  for (const Field& item : items) {
    if (item.is_text()) {
      assumptions.push_back({sentence().read(item)});
      continue;
    }
    Assumption assumption;
    assumption_keys().read(item, assumption);
    const Json guess = value_at(item.json(), "value");
    if (value_at(values, assumption.key).native() == guess.native()) assumptions.push_back(std::move(assumption));
  }
  return assumptions;
}

void write_assumptions(Json& object, const Assumptions& assumptions) {
  if (assumptions.empty()) return;
  Json list = Json::array();
  for (const Assumption& assumption : assumptions) {
    list.push(assumption.key.empty()
                  ? Json(assumption.text)
                  : assumption_keys().write(assumption).set("value", value_at(object, assumption.key)));
  }
  object.set("assumed", std::move(list));
}

void assume(Assumptions& assumptions, std::string_view key, std::string text) {
  if (std::ranges::find(assumptions, key, &Assumption::key) != assumptions.end()) return;
  assumptions.push_back({std::move(text), std::string(key)});
}

Schema assumptions_schema() {
  const Schema entry = schemas::any_of({sentence().schema, assumption_keys().schema()});
  return schemas::named("assumed", schemas::with(schemas::one_or_many(entry), "maxItems", most_assumptions));
}

}  // namespace gputwin::inline base
