// Every number of every example, and every default, replaced in turn by one that no key should take lightly.

#include <fmt/format.h>

#include <map>
#include <random>
#include <regex>
#include <set>

#include "base/error.hpp"
#include "formats/result_format.hpp"
#include "formats/scenario_format.hpp"
#include "sim/simulate.hpp"
#include "tests/support/support.hpp"

namespace gputwin {
namespace {
namespace fs = std::filesystem;

struct Place {
  std::shared_ptr<const Json> scenario;
  std::string key;
  /// It is empty for a bare number.
  std::string unit;
};

/// One place for each key, whatever its position in a list.
using Places = std::map<std::string, Place>;

void collect(const Field& field, const Place& place, const std::string& kind, Places& places) {
  static const std::regex number(
      R"re(-?[\d.e+-]+|"[\d.e+-]+ ?((?:[kKMGTP]i?)?(?:[bB](?:/s)?|W|FLOP(?:/s)?)|[mun]?s|min|h|d)")re");
  if (field.is_object()) {
    for (const auto& [key, value] : field.members()) {
      // An assumption's value is only compared with its key's, so any is accepted.
      if (key.find('.') == std::string::npos && key != "assumed")
        collect(value, {place.scenario, fmt::format("{}.{}", place.key, key)}, fmt::format("{}.{}", kind, key), places);
    }
  } else if (field.is_list()) {
    if (const auto items = field.items(); !items.empty())
      collect(items[0], {place.scenario, place.key + ".0"}, kind, places);
  } else {
    const std::string value = field.json().compact();
    if (std::smatch match; std::regex_match(value, match, number))
      places.try_emplace(kind, Place{place.scenario, place.key.substr(1), match[1]});
  }
}

Scenario read(const Json& json) { return read_scenario({json, "example", source_path("scenarios")}); }

const Places& places() {
  static const Places all = [] {
    Places found;
    for (const fs::path& file : std::set<fs::path>(fs::directory_iterator(source_path("scenarios")), {})) {
      if (file.extension() != ".json" || file.stem().has_extension()) continue;
      const Field given = Field::of_file(file);
      Json few_jobs = given.json();
      if (given.has("jobs") && given["jobs"].is_object() && given["jobs"].has("generate"))
        few_jobs.set_path("jobs.generate.count", 5);
      for (const Json& json : {few_jobs, write_scenario(read(few_jobs))})
        collect({json, "example"}, {std::make_shared<Json>(json)}, "", found);
    }
    return found;
  }();
  return all;
}

Json with(const Place& place, std::string_view number) {
  Json json = *place.scenario;
  json.set_path(place.key, Json::parse_or_text(std::string(number) + place.unit));
  return json;
}

TEST(Numbers, NegativeHugeAndNonFiniteOnesAreRefusedByKey) {
  EXPECT_GT(places().size(), 100);
  for (const auto& entry : places()) {
    const Place& place = entry.second;
    for (const char* number : {"-1e13", "1e308", "nan", "inf"}) {
      EXPECT_THAT(refusal_of([&] { read(with(place, number)); }), testing::HasSubstr(place.key + " = "))
          << place.key << " = " << number;
    }
  }
}

TEST(Numbers, ThatWouldStallOrOverflowASimulationAreRefusedByKey) {
  const std::map<std::string, const char*> extremes{{".scheduler.round", "1e12"},
                                                    {".scheduler.preemption_cost", "1e12"},
                                                    {".scheduler.checkpoint.interval", "1e-9"},
                                                    {".training.checkpoint.interval", "1e-9"},
                                                    {".training.model.sample_bytes", "1e17"}};
  for (const auto& extreme : extremes) {
    const Place& place = places().at(extreme.first);
    EXPECT_THAT(refusal_of([&] { read(with(place, extreme.second)); }), testing::HasSubstr(place.key + " = "));
  }
}

TEST(Numbers, ZeroIsRefusedOrGivesAFiniteResult) {
  std::mt19937 random(1);
  int simulated = 0;
  for (const auto& [kind, place] : places()) {
    try {
      const Scenario scenario = read(with(place, "0"));
      if (random() % 3 != 0) continue;
      const Field result(write_result(simulate(scenario, {}).result), "result");
      // What is not finite is written as null.
      EXPECT_TRUE(result.has("points") ||
                  (result.has("energy_j") && (result.has("step_time_s") || result.has("mean_jct_s"))))
          << place.key;
      ++simulated;
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("example: ")) << place.key;
    }
  }
  EXPECT_GT(simulated, 5);
}

}  // namespace
}  // namespace gputwin
