#include <nlohmann/json.hpp>
#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include "base/io/files.hpp"
#include "tests/support/support.hpp"

namespace gputwin::cli {
namespace {
namespace fs = std::filesystem;

bool fits_schema(const std::string& text) {
  using Adapter = valijson::adapters::NlohmannJsonAdapter;
  const auto definition = nlohmann::json::parse(read_text_file(source_path("scenarios/scenario.schema.json")));
  const auto document = nlohmann::json::parse(text, nullptr, true, true);
  valijson::Schema schema;
  valijson::SchemaParser().populateSchema(Adapter(definition), schema);
  return valijson::Validator().validate(schema, Adapter(document), nullptr);
}

std::vector<std::string> example_names() {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(source_path("scenarios"))) {
    const fs::path& file = entry.path();
    if (file.extension() == ".json" && file.stem().extension() != ".schema") names.push_back(file.stem());
  }
  std::ranges::sort(names);
  return names;
}

class Example : public testing::TestWithParam<std::string> {};

TEST_P(Example, FitsTheSchemaAndRunsAgainFromItsOutput) {
  const std::string path = source_path("scenarios/" + GetParam() + ".json");
  const Scratch scratch;
  const Outcome first = run_gputwin({"run", path, "--out", scratch.path()});
  ASSERT_EQ(first.status, 0) << first.err;
  EXPECT_THAT(first.err, testing::Not(testing::HasSubstr("warning")));
  EXPECT_TRUE(fits_schema(read_text_file(path)));
  EXPECT_TRUE(fits_schema(read_text_file(scratch.path("scenario.json"))));
  EXPECT_EQ(run_gputwin({"run", scratch.path("scenario.json"), "--json"}).out,
            read_text_file(scratch.path("result.json")));
}

INSTANTIATE_TEST_SUITE_P(Scenarios, Example, testing::ValuesIn(example_names()), [](const auto& named) {
  std::string name = named.param;
  std::ranges::replace(name, '-', '_');
  return name;
});

TEST(Schema, RefusesAnUnknownKey) {
  EXPECT_TRUE(fits_schema(R"({"cluster": "c.json", "training": {"model": "gpt2"}})"));
  EXPECT_FALSE(fits_schema(R"({"cluster": "c.json", "training": {"model": "gpt2", "batch": 1}})"));
}

}  // namespace
}  // namespace gputwin::cli
