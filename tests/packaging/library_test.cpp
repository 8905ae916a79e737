#include <gputwin.hpp>

#include <thread>

#include "tests/support/support.hpp"
#include "workloads/jobs/format/scheduler_format.hpp"

namespace gputwin {
namespace {

using testing::HasSubstr;

class LastGpu final : public Placement {
 public:
  using Placement::Placement;

 protected:
  std::optional<Allocation> choose(JobId /*job*/, const Demand& demand, const Pool& pool) override {
    return first_that_fit({candidates_for(demand, pool).back()}, demand, pool);
  }
};

TEST(Library, PlacesJobsByARegisteredPlacement) {
  register_placement({"Last", "The last free GPU", [](const Site& site) { return std::make_unique<LastGpu>(site); }});
  const Scenario scenario = make_scenario(Json::parse(R"({"cluster": {"nodes": [{"gpu": "V100", "gpus": 4}]},
      "jobs": [{"duration": 1}], "scheduler": {"placement": "last"}})",
                                                      "test"));
  EXPECT_THAT(std::get<JobsResult>(simulate(scenario).result.figures).places.at(0).gpus, testing::ElementsAre(3));
}

TEST(Library, RefusesANameThatIsTaken) {
  PolicyEntry again = policy_named("fifo");
  again.name = "FIFO";
  EXPECT_THAT(refusal_of([&] { register_policy(again); }), HasSubstr(R"("fifo" is registered already)"));
}

struct SizeSettings {
  int favourite_gpus = 1;
};

/// The jobs that are nearest to the favourite size run first.
class NearestSize final : public PreemptivePolicy {
 public:
  NearestSize(const Site& site, Placement& placement) : PreemptivePolicy(site, placement, WhenBlocked::stop) {}

 protected:
  double rank(JobId job, const View& /*view*/) override {
    return std::abs(site().demand(job).gpus - site().policy_settings<SizeSettings>().favourite_gpus);
  }
};

PolicyEntry nearest_size(const std::string& name, std::string_view key, KeyOptions options = {}) {
  return {.name = name,
          .make = construct_policy<NearestSize>,
          .keys = policy_keys(
              Key(key, &SizeSettings::favourite_gpus, takes::integer(1, 8), "Jobs of this size go first.", options))};
}

Scenario small_and_large_job(std::string_view scheduler) {
  return make_scenario(Json::parse(R"({"cluster": {"nodes": [{"gpu": "V100", "gpus": 4}]},
      "jobs": [{"duration": 10, "gpus": 2}, {"duration": 30, "gpus": 4}]})",
                                   "test")
                           .set("scheduler", Json::parse(scheduler, "test")));
}

double mean_completion_time(const Scenario& scenario) {
  return std::get<JobsResult>(simulate(scenario).result.figures).jct.mean.value();
}

TEST(Library, GivesAnOutsidePolicyItsOwnSetting) {
  register_policy(nearest_size("nearest-size", "favourite_gpus"));
  EXPECT_EQ(mean_completion_time(small_and_large_job(R"({"policy": "nearest-size"})")), (10 + 40) / 2.0);
  const Scenario large_first = small_and_large_job(R"({"policy": "nearest-size", "favourite_gpus": 4})");
  EXPECT_EQ(mean_completion_time(large_first), (30 + 40) / 2.0);
  EXPECT_EQ(mean_completion_time(make_scenario(write_scenario(large_first))), (30 + 40) / 2.0);

  EXPECT_THAT(write_scenario(small_and_large_job(R"({"policy": "fifo", "favourite_gpus": 3})")).compact(),
              HasSubstr(R"("favourite_gpus":3)"));
  EXPECT_THAT(refusal_of([] { small_and_large_job(R"({"favourite_gpus": 9})"); }),
              HasSubstr("scheduler.favourite_gpus = 9"));
  EXPECT_THAT(refusal_of([] { small_and_large_job(R"({"favorite_gpus": 2})"); }), HasSubstr("favourite_gpus"));
  Definitions definitions;
  scheduler_schema()(definitions);
  EXPECT_THAT(definitions.json().compact(), HasSubstr("Jobs of this size go first."));
}

TEST(Library, RefusesAKeyThatIsTakenOrHasNoDefault) {
  const auto refusal = [](std::string_view key, KeyOptions options) {
    return refusal_of([&] { register_policy(nearest_size("clashing", key, options)); });
  };
  EXPECT_THAT(refusal("thresholds", {}), HasSubstr(R"("thresholds", which the policy "tiresias" has)"));
  EXPECT_THAT(refusal("round", {}), HasSubstr("which every scheduler has"));
  EXPECT_THAT(refusal("size", {.required = true}), HasSubstr("give the key a default"));
  EXPECT_THAT(refusal_of([] { small_and_large_job(R"({"policy": "clashing"})"); }), HasSubstr("unknown policy"));
}

TEST(Library, RegistersAndReadsFromSeveralThreads) {
  const PolicyEntry* const tiresias = &policy_named("tiresias");
  const auto before = std::ssize(policies());
  constexpr int threads = 4;
  constexpr int copies = 5;
  std::vector<std::jthread> workers;
  workers.reserve(threads);
  for (int thread = 0; thread < threads; ++thread) {
    workers.emplace_back([=] {
      for (int copy = 0; copy < copies; ++copy) {
        PolicyEntry entry = *tiresias;
        entry.name += std::to_string(thread * copies + copy);
        register_policy(entry);
        const Field field(Json::object({{"policy", entry.name}}), "test");
        EXPECT_EQ(read_scheduler(field, Cluster()).policy, entry.name);
      }
    });
  }
  workers.clear();
  EXPECT_EQ(std::ssize(policies()) - before, threads * copies);
  EXPECT_EQ(&policy_named("tiresias"), tiresias);
}

}  // namespace
}  // namespace gputwin
