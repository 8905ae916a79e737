#include "tests/workloads/jobs/random_replays.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace gputwin {
namespace {

std::string random_nodes(Dice& dice) {
  return joined({R"([{"gpu": "V100", "gpus": 4, "cpus": 16, "memory": "64GiB", "partitions": ["a", "b"], "count": )",
                 dice.one_of({"1", "2", "3"}),
                 R"(}, {"gpu": "K80", "cpus": 8, "partitions": "b", "count": 2, "gpus": )",
                 dice.one_of({"1", "2", "8"}),
                 R"(}, {"gpu": ["V100", "T4", "T4"], "partitions": "a"}, {"gpus": 0, "cpus": 8, "partitions": "b"}])"});
}

std::vector<std::string> random_settings(Dice& dice) {
  std::vector<std::string> settings{"scheduler.thresholds=[200, 900]", "cluster.network.nodes_per_leaf=2",
                                    "scheduler.gang.jitter=0"};
  for (const char* setting : {"scheduler.round=50", "scheduler.sticky=false", "scheduler.heterogeneity_aware=false",
                              "scheduler.mix_gpu_types=false", "scheduler.promote_after=2",
                              "scheduler.priority.fair_share=10", "cluster.variability.spread=0.1"}) {
    if (dice.one_in(3)) settings.emplace_back(setting);
  }
  return settings;
}

}  // namespace

Dice::Dice(std::uint64_t seed) : random_(seed + std::uint64_t{1'000'000} * GTEST_FLAG_GET(random_seed), Chance::jobs) {}

std::string joined(const std::vector<std::string>& parts) { return fmt::format("{}", fmt::join(parts, "")); }

std::string list_of(const std::vector<std::string>& items) { return fmt::format("[{}]", fmt::join(items, ",")); }

std::string list_of(int count, const std::function<std::string()>& make) {
  std::vector<std::string> items(count);
  std::ranges::generate(items, make);
  return list_of(items);
}

std::string random_job(Dice& dice) {
  const std::string gpus = dice.one_of({"0", "0.25", "0.6", "1", "1", "1", "2", "2", "3", "4", "8", "40"});
  return joined(
      {R"({"gpus": )", gpus, R"(, "submit": )", std::to_string(dice.between(0, 2000)), R"(, "duration": )",
       std::to_string(dice.between(0, 600)),
       dice.one_of({"", R"(, "speed": {"V100": 2, "K80": 0.5, "T4": 1})", R"(, "speed": {"V100": 1, "T4": 0.4})"}),
       dice.one_of({"", "", R"(, "cpus": 6)", R"(, "memory": "40GiB")", R"(, "gpu_memory": "14GiB")",
                    R"(, "gpu_memory": "9GiB")"}),
       dice.one_of({"", "", R"(, "partition": "a")", R"(, "partition": "b")"}),
       dice.one_of({"", R"(, "user": "u")", R"(, "time_limit": 300)", R"(, "priority": 5)"}),
       gpus == "4" ? dice.one_of({"", R"(, "nodes": 1)", R"(, "nodes": 2)"}) : "", "}"});
}

std::string random_sharing_job(Dice& dice) {
  std::string job = random_job(dice);
  job.pop_back();
  const bool has_speed = job.find("speed") != std::string::npos;
  return joined(
      {job,
       has_speed ? ""
                 : dice.one_of({"", R"(, "resource": "nvidia.com/mig-1g.6gb")",
                                R"(, "resource": "nvidia.com/mig-2g.12gb")", R"(, "speed": {"A30": 1, "4g.24gb": 1})",
                                R"(, "speed": {"V100": 1, "cpu": 0.3})", R"(, "speed": {"V100": 1, "cpu": 0.05})"}),
       dice.one_of({"", "", R"(, "phases": {"cpu": 40, "gpu": 70})", R"(, "interactive": true)",
                    R"(, "copy_bytes": "300GB", "gpu_calls": 1e5, "gpu_busy": 0.6)"}),
       "}"});
}

void EveryPolicy::for_each_trial(int trials, const std::function<void(Dice&, std::vector<std::string>)>& trial) {
  std::uint64_t seed = GetParam() * 1000;
  for (const PlacementEntry& placement : placements()) {
    for (int count = 0; count < trials; ++count) {
      Dice dice(++seed);
      std::vector<std::string> settings = random_settings(dice);
      std::erase_if(settings, [](const std::string& setting) {
        return policy().shares_time &&
               (setting.starts_with("scheduler.round") || setting.starts_with("scheduler.sticky"));
      });
      settings.insert(settings.end(), {fmt::format("seed={}", seed), fmt::format("scheduler.policy={}", policy().name),
                                       fmt::format("scheduler.placement={}", placement.name)});
      SCOPED_TRACE(fmt::format("{}", fmt::join(settings, " ")));
      trial(dice, std::move(settings));
    }
  }
}

void EveryPolicy::for_each_replay(const std::vector<std::string>& more_settings,
                                  const std::function<void(const Replayed&)>& check, std::string (*make_job)(Dice&)) {
  for_each_trial(3, [&](Dice& dice, std::vector<std::string> settings) {
    settings.insert(settings.end(), more_settings.begin(), more_settings.end());
    const std::string nodes = random_nodes(dice);
    check(replay(nodes, list_of(40, [&] { return make_job(dice); }), settings));
  });
}

INSTANTIATE_TEST_SUITE_P(Policies, EveryPolicy, testing::Range(std::size_t{0}, policies().size()),
                         [](const auto& named) {
                           std::string name(policies()[named.param].name);
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

}  // namespace gputwin
