#include "base/io/assumption_format.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace gputwin::inline base {
namespace {

constexpr std::size_t most_assumptions = 10'000;
constexpr std::size_t longest_text = 4'000;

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

std::string read_sentence(const Field& field) {
  std::string text = field.text();
  if (text.size() > longest_text) field.fail(fmt::format("write at most {} characters", longest_text));
  return text;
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
      assumptions.push_back({read_sentence(item)});
      continue;
    }
    item.allow({"text", "key", "value"});
    Assumption assumption{read_sentence(item["text"]), item["key"].text()};
    const Json guess = value_at(item.json(), "value");
    if (value_at(values, assumption.key).native() == guess.native()) assumptions.push_back(std::move(assumption));
  }
  return assumptions;
}

void write_assumptions(Json& object, const Assumptions& assumptions) {
  if (assumptions.empty()) return;
  Json list = Json::array();
  for (const auto& [text, key] : assumptions)
    list.push(key.empty() ? Json(text)
                          : Json::object({{"text", text}, {"key", key}, {"value", value_at(object, key)}}));
  object.set("assumed", std::move(list));
}

void assume(Assumptions& assumptions, std::string_view key, std::string text) {
  if (std::ranges::find(assumptions, key, &Assumption::key) != assumptions.end()) return;
  assumptions.push_back({std::move(text), std::string(key)});
}

Schema assumptions_schema() { return schemas::literal(Json::object()); }

}  // namespace gputwin::inline base
