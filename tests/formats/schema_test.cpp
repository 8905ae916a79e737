#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include "base/error.hpp"
#include "formats/scenario_format.hpp"
#include "tests/support/support.hpp"

namespace gputwin {
namespace {

/// Gives the schema's complaints, which are empty for a document that it accepts.
std::string complaints_about(const Json& document) {
  using Adapter = valijson::adapters::NlohmannJsonAdapter;
  static const auto definition = nlohmann::json::parse(scenario_schema().compact());
  valijson::Schema schema;
  valijson::SchemaParser().populateSchema(Adapter(definition), schema);
  const auto plain = nlohmann::json::parse(document.compact());
  valijson::ValidationResults results;
  if (valijson::Validator().validate(schema, Adapter(plain), &results)) return "";
  std::string text = "refused\n";
  for (const auto& error : results) {
    for (const std::string& step : error.context) text += step;
    text += ": " + error.description + "\n";
  }
  return text;
}

bool schema_accepts(std::string_view json) { return complaints_about(field_of(json).json()).empty(); }

bool reader_accepts(std::string_view json) {
  try {
    scenario_of(json);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

void expect_documented_keys(const nlohmann::ordered_json& object, const std::string& path) {
  const auto required = object.value("required", std::vector<std::string>());
  for (const auto& [key, property] : object.at("properties").items()) {
    const std::string description = property.value("description", "");
    EXPECT_THAT(description, testing::EndsWith(".")) << path << '/' << key;
    const bool has_default = property.contains("default") || description.find("The default is ") != std::string::npos;
    EXPECT_TRUE(has_default || std::ranges::count(required, key) > 0) << path << '/' << key << " has no default";
  }
}

/// Checks every part of a schema, and gives the number of keys that its objects have.
std::size_t expect_documented(const nlohmann::ordered_json& part, const std::string& path) {
  if (!part.is_structured()) return 0;
  std::size_t keys = 0;
  const std::string type = part.contains("type") && part.at("type").is_string() ? part.at("type") : "";
  if (type == "number" || type == "integer") {
    EXPECT_TRUE(part.contains("minimum") && part.contains("maximum")) << path << " has no range";
  }
  if (type == "object" && part.contains("properties")) {
    expect_documented_keys(part, path);
    keys += part.at("properties").size();
  }
  for (const auto& [step, inner] : part.items()) keys += expect_documented(inner, fmt::format("{}/{}", path, step));
  return keys;
}

TEST(Schema, IsCommittedAsTheTablesGiveIt) {
  const Json committed = Field::of_file(source_path("scenarios/scenario.schema.json")).json();
  EXPECT_TRUE(committed.compact() == scenario_schema().compact()) << "run scripts/schema";
}

TEST(Schema, GivesEveryKeyAMeaningARangeAndADefault) {
  EXPECT_GE(expect_documented(scenario_schema().native(), ""), 250);
}

TEST(Schema, AcceptsEveryExampleAndStoredScenarioAsGivenAndAsWritten) {
  int scenarios = 0;
  for (const char* folder : {"scenarios", "tests/data/formats"}) {
    for (const std::filesystem::path& path : std::filesystem::recursive_directory_iterator(source_path(folder))) {
      if (path.extension() != ".json") continue;
      const Field file = Field::of_file(path);
      if (!file.has("cluster")) continue;
      ++scenarios;
      EXPECT_EQ(complaints_about(file.json()), "") << path;
      // The planner's examples leave the plan open, so they are no scenarios to run.
      if (path.parent_path().filename() == "plan") continue;
      EXPECT_EQ(complaints_about(write_scenario(open_scenario(path))), "") << path;
    }
  }
  EXPECT_GE(scenarios, 40);
}

TEST(Schema, RefusesAnUnknownKeyAndAnyButOneWorkload) {
  EXPECT_TRUE(schema_accepts(R"({"cluster": "c.json", "training": {"model": "gpt2"}})"));
  EXPECT_FALSE(schema_accepts(R"({"cluster": "c.json", "training": {"model": "gpt2", "batch": 1}})"));
  EXPECT_FALSE(schema_accepts(R"({"cluster": "c.json"})"));
  EXPECT_FALSE(schema_accepts(R"({"cluster": "c.json", "training": {"model": "gpt2"}, "replay": {"trace": "t"}})"));
}

TEST(Schema, HasTheBoundsOfTheReader) {
  struct Bound {
    std::string_view path;
    Json inside;
    Json outside;
  };
  const Json jobs =
      field_of(R"({"cluster": {"nodes": [{"gpu": "H100"}]}, "jobs": {"list": [{"duration": 9}]}})").json();
  for (const Bound& bound : {Bound{"scheduler.gang.loss", 0.5, 0.51}, Bound{"scheduler.gang.slots", 64, 65},
                             Bound{"scheduler.queue_penalty", 1.001, 1}, Bound{"jobs.list.0.gpu_busy", 0.001, 0}}) {
    for (const bool is_inside : {true, false}) {
      Json scenario = jobs;
      scenario.set_path(bound.path, is_inside ? bound.inside : bound.outside);
      EXPECT_EQ(reader_accepts(scenario.compact()), is_inside) << scenario.compact();
      EXPECT_EQ(schema_accepts(scenario.compact()), is_inside) << scenario.compact();
    }
  }
}

}  // namespace
}  // namespace gputwin
