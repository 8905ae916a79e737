// The schema and the parser must know the same keys. The parser lists its own when it meets an unknown one.

#include <fmt/format.h>

#include <map>
#include <set>

#include "base/text.hpp"
#include "formats/scenario_format.hpp"
#include "tests/support/support.hpp"

namespace gputwin::cli {
namespace {

using KeyNames = std::set<std::string>;

/// Between them they have each kind of object that a scenario may hold.
constexpr auto scenarios = std::to_array<std::string_view>({
    R"({"cluster": {
          "nodes": [{"name": "a", "gpu": {"base": "H100"}, "gpus": 2}, {"name": "b", "gpu": "H100"}],
          "network": {"links": [{"between": ["a", "b"], "bandwidth": "1Gb/s"}]}, "calibration": [{}],
          "variability": {"drift": {"spread": 0.01}}, "failures": {"gpu_mtbf": "1000h"},
          "assumed": [{"text": "a guess", "key": "power_budget"}]},
        "training": {
          "model": {"layers": 2, "hidden": 64, "heads": 4, "vocab": 128}, "sequence_length": 16, "global_batch": 2,
          "lora": {"rank": 4}, "checkpoint": {"interval": "1h", "cost": "1s"},
          "plan": {"overlap": {}, "pipelines": [{"batch": 2, "stages": [{"gpus": "a-0:0"}]}]},
          "layer_profile": [{"gpu": "H100", "tp": 1, "micro_batch": 1, "part": "head", "forward_s": 1, "backward_s": 1}]}})",
    R"({"cluster": {"nodes": [{"gpu": "H100", "gpus": 1}]},
        "training": {"global_batch": 1, "model": {"input": [3, 8, 8], "layers": [{"repeat": 1, "layers": [
          {"type": "conv", "channels": 4, "kernel": 3}, {"type": "pool"}, {"type": "linear", "features": 2}, {"type": "custom", "flops": 9, "parameters": 1}]}]}}})",
    R"({"cluster": {"nodes": [{"gpu": "H100", "gpus": 2}]}, "collective": {"op": "all_reduce", "bytes": 1024}})",
    R"({"cluster": {"nodes": [{"gpu": "H100", "gpus": 2}]}, "replay": {"trace": "real/traces/made-up-step.json"}})",
    R"({"cluster": {"nodes": [{"gpu": "A100-SXM4-40GB", "gpus": 8,
                               "mig": {"config": "clusters/mig-layouts.yaml", "layout": "thirds"}}]},
        "scheduler": {"priority": {}, "profiling": {}, "gang": {}, "checkpoint": {"interval": "1h", "cost": "1s"}},
        "jobs": {"list": [{"duration": 9, "phases": [{"cpu": 1}, {"gpu": 1}]}, {"duration": 9, "phases": {"cpu": 1, "gpu": 1}}],
                 "rules": [{"match": {}, "set": {}}], "skipped": [{"reason": "x", "count": 1, "first": "y"}]}})",
    R"({"cluster": {"nodes": [{"gpu": "H100"}]},
        "jobs": {"generate": {"count": 1, "duration": {"mean": 1}, "kinds": [{"weight": 1}]}}})"});

/// By the path of an object in the schema, its keys.
using KeysByObject = std::map<std::string, KeyNames>;

void add_closed_objects(const Field& node, const std::string& path, KeysByObject& objects) {
  if (node.is_list()) {
    for (int index = 0; const Field& item : node.items())
      add_closed_objects(item, path + "/" + std::to_string(index++), objects);
  }
  if (!node.is_object()) return;
  if (node.has("properties") && node.has("additionalProperties")) {
    for (const auto& [key, value] : node["properties"].members()) objects[path].insert(key);
  }
  for (const auto& [key, value] : node.members()) add_closed_objects(value, fmt::format("{}/{}", path, key), objects);
}

/// Walks a scenario and the schema together, and asks the parser for its keys at each object.
class Prober {
 public:
  Prober(Field schema, KeysByObject& found) : schema_(std::move(schema)), found_(found) {}

  void probe(std::string_view scenario) {
    scenario_ = field_of(scenario).json();
    make_scenario(scenario_, source_path("scenarios"));
    visit(field_of(scenario), "", schema_, "");
  }

 private:
  void visit(const Field& value, const std::string& key, const Field& rule, const std::string& path) {
    if (const auto reference = rule.find("$ref")) {
      const std::string target = reference->text().substr(1);
      visit(value, key, schema_["definitions"][target.substr(target.rfind('/') + 1)], target);
      return;
    }
    for (int index = 0; const Field& choice : rule.has("anyOf") ? rule["anyOf"].items() : std::vector<Field>())
      visit(value, key, choice, path + "/anyOf/" + std::to_string(index++));
    if (value.is_list() && rule.has("items")) {
      for (int index = 0; const Field& item : value.items())
        visit(item, key + std::to_string(index++) + ".", rule["items"], path + "/items");
    }
    if (!value.is_object() || !rule.has("properties") || !rule.has("additionalProperties")) return;
    const auto members = value.members();
    // Else this is another of the choices.
    if (!std::ranges::all_of(members, [&](const auto& member) { return rule["properties"].has(member.first); })) return;
    found_[path].merge(parser_keys(key));
    for (const auto& [name, member] : members)
      visit(member, fmt::format("{}{}.", key, name), rule["properties"][name],
            fmt::format("{}/properties/{}", path, name));
  }

  [[nodiscard]] KeyNames parser_keys(const std::string& key) const {
    Json changed = scenario_;
    changed.set_path(key + std::string(40, '?'), 1);
    const std::string refusal = refusal_of([&] { make_scenario(changed, source_path("scenarios")); });
    const auto keys = split(between(refusal, "use one of:", "\n"), ", ");
    return {keys.begin(), keys.end()};
  }

  Field schema_;
  KeysByObject& found_;
  Json scenario_;
};

TEST(Schema, HasJustTheParsersKeysInEveryObject) {
  const Field schema = Field::of_file(source_path("scenarios/scenario.schema.json"));
  KeysByObject in_schema;
  add_closed_objects(schema, "", in_schema);
  KeysByObject in_parser;
  Prober prober(schema, in_parser);
  for (const std::string_view scenario : scenarios) prober.probe(scenario);
  EXPECT_GE(in_schema.size(), 30);
  for (const auto& [object, keys] : in_schema) EXPECT_THAT(in_parser[object], testing::ContainerEq(keys)) << object;
}

}  // namespace
}  // namespace gputwin::cli
