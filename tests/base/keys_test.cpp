#include "base/io/keys.hpp"

#include "tests/support/support.hpp"

namespace gputwin {
namespace {

using testing::HasSubstr;

struct Pump {
  std::string name;
  int stages = 2;
  Seconds warm_up;
  std::optional<Watts> power;
  std::vector<std::string> tags;
  int spares = 0;
};

const Keys<Pump>& pump_keys() {
  static const Keys<Pump> keys(
      "pump", Key("name", &Pump::name, takes::text(), "It has this name.", {.required = true}),
      Key("stages", &Pump::stages, takes::integer(1, 9), "It has this many stages."),
      Key("warm_up", &Pump::warm_up, takes::quantity_or_zero(hours(1)), "It starts in this time.",
          {.written = Written::unless_default}),
      Key("power", &Pump::power, takes::quantity<Watts>(), "It draws this much.", {.by_default = "unknown"}),
      Key("tags", &Pump::tags, takes::one_or_many(takes::text()), "It has these tags.",
          {.written = Written::unless_default}),
      Key("spares", &Pump::spares, takes::integer(0, 9), "It has this many spares.",
          {.written = Written::unless_default, .deferred = true}));
  return keys;
}

Pump pump_of(std::string_view text) { return takes::object(pump_keys()).read(field_of(text)); }

TEST(Keys, WriteInTheOrderOfTheRowsAndLeaveOutWhatIsAbsentOrUsual) {
  EXPECT_EQ(pump_keys().write(pump_of(R"({"tags": "x", "name": "a"})")).compact(),
            R"({"name":"a","stages":2,"tags":["x"]})");
  EXPECT_EQ(pump_keys().write(pump_of(R"({"power": "2kW", "warm_up": 60, "stages": 3, "name": "a"})")).compact(),
            R"({"name":"a","stages":3,"warm_up":"60s","power":"2kW"})");
}

TEST(Keys, RefuseUnknownMissingAndWrongValuesByName) {
  const auto refusal = [](std::string_view text) { return refusal_of([&] { pump_of(text); }); };
  EXPECT_THAT(refusal(R"({"stage": 1})"), HasSubstr(R"(stage = 1: unknown key; did you mean "stages"?)"));
  EXPECT_THAT(refusal(R"({"name": null})"), HasSubstr("name (not given): this key is required"));
  EXPECT_THAT(refusal(R"({"name": "a", "stages": 10})"), HasSubstr("stages = 10: write a whole number from 1 to 9"));
  EXPECT_THAT(refusal(R"({"name": "a", "warm_up": "2h"})"), HasSubstr("this is over 1h"));
  EXPECT_THAT(refusal(R"({"name": "a", "power": 0})"), HasSubstr("above zero"));
}

TEST(Keys, ReadAPresetAndADeferredKeyOnRequest) {
  const Field field = field_of(R"({"name": "a", "spares": 4, "maker": "b"})");
  Pump pump{.stages = 7};
  pump_keys().read_known(field, pump);
  EXPECT_EQ(std::pair(pump.stages, pump.spares), std::pair(7, 0));
  pump_keys().read_deferred("spares", field, pump);
  EXPECT_EQ(pump.spares, 4);
}

TEST(Keys, GiveASchemaWithMeaningsRangesAndDefaults) {
  Definitions definitions;
  EXPECT_EQ(pump_keys().schema()(definitions).compact(), R"({"$ref":"#/definitions/pump"})");
  const Field pump = Field(definitions.json(), "schema")["pump"];
  EXPECT_FALSE(pump["additionalProperties"].boolean());
  EXPECT_EQ(pump["required"].json().compact(), R"(["name"])");
  const Field keys = pump["properties"];
  EXPECT_EQ(keys["stages"].json().compact(),
            R"({"type":"integer","minimum":1,"maximum":9,"description":"It has this many stages.","default":2})");
  EXPECT_FALSE(keys["name"].has("default"));
  EXPECT_THAT(keys["power"]["description"].text(), HasSubstr("The default is unknown."));
  EXPECT_EQ(keys["warm_up"]["maximum"].json().compact(), "3600.0");
}

TEST(Keys, PutNoKeywordBesideAReference) {
  Definitions definitions;
  EXPECT_EQ(schemas::needing_any_of(pump_keys().schema(), {{"power"}})(definitions).compact(),
            R"({"allOf":[{"$ref":"#/definitions/pump"}],"anyOf":[{"required":["power"]}]})");
}

}  // namespace
}  // namespace gputwin
