// Random clusters and jobs under every policy and placement. The checks go by the timeline, not by the simulator's
// books.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "core/mig.hpp"
#include "core/random.hpp"
#include "strategy/scheduling/listed_speeds.hpp"
#include "strategy/scheduling/registry.hpp"
#include "tests/support/replay.hpp"

namespace gputwin {
namespace {

constexpr double tolerance = 1e-6;

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed, Chance::jobs) {}

  int between(int least, int most) { return least + static_cast<int>(random_.below(most - least + 1)); }
  bool one_in(int count) { return between(1, count) == 1; }
  std::string one_of(const std::vector<std::string>& choices) { return choices[random_.below(choices.size())]; }

 private:
  Random random_;
};

/// Braces fix the order of the draws, which that of a function's arguments would not.
std::string joined(const std::vector<std::string>& parts) { return fmt::format("{}", fmt::join(parts, "")); }

std::string random_nodes(Dice& dice) {
  return joined({R"([{"gpu": "V100", "gpus": 4, "cpus": 16, "memory": "64GiB", "partitions": ["a", "b"], "count": )",
                 dice.one_of({"1", "2", "3"}),
                 R"(}, {"gpu": "K80", "cpus": 8, "partitions": "b", "count": 2, "gpus": )",
                 dice.one_of({"1", "2", "8"}),
                 R"(}, {"gpu": ["V100", "T4", "T4"], "partitions": "a"}, {"gpus": 0, "cpus": 8, "partitions": "b"}])"});
}

std::string random_job(Dice& dice) {
  const std::string gpus = dice.one_of({"0", "0.25", "0.6", "1", "1", "1", "2", "2", "3", "4", "8", "40"});
  return joined(
      {R"({"gpus": )", gpus, R"(, "submit": )", std::to_string(dice.between(0, 2000)), R"(, "duration": )",
       std::to_string(dice.between(0, 600)),
       dice.one_of({"", R"(, "speed": {"V100": 2, "K80": 0.5, "T4": 1})", R"(, "speed": {"V100": 1, "T4": 0.4})"}),
       dice.one_of({"", "", R"(, "cpus": 6)", R"(, "memory": "40GiB")", R"(, "gpu_memory": "14GiB")"}),
       dice.one_of({"", "", R"(, "partition": "a")", R"(, "partition": "b")"}),
       dice.one_of({"", R"(, "user": "u")", R"(, "time_limit": 300)", R"(, "priority": 5)"}),
       gpus == "4" ? dice.one_of({"", R"(, "nodes": 1)", R"(, "nodes": 2)"}) : "", "}"});
}

/// With what MIG, remote GPUs, adaptive allocation and gang scheduling look at.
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

template <class Make>
std::string list_of(int count, Make make) {
  std::vector<std::string> items(count);
  std::ranges::generate(items, make);
  return fmt::format("[{}]", fmt::join(items, ","));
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

/// One stretch of one job on its GPUs.
struct Stretch {
  std::size_t job = 0;
  double start = 0;
  double end = 0;
  std::vector<GpuId> gpus;

  [[nodiscard]] bool covers(double time) const { return start <= time + tolerance && time + tolerance < end; }
};

std::vector<Stretch> stretches_of(const Replayed& result) {
  std::map<std::pair<std::string, double>, Stretch> found;
  for (const GpuTrack& track : result.timeline.tracks) {
    for (const Lane& lane : track.lanes) {
      for (const Span& span : lane.spans) {
        const Stretch stretch{result.position_of(span.name), span.start.value(), (span.start + span.duration).value()};
        found.try_emplace({span.name, stretch.start}, stretch).first->second.gpus.push_back(track.gpu);
      }
    }
  }
  std::vector<Stretch> stretches;
  stretches.reserve(found.size());
  for (const auto& [key, stretch] : found) stretches.push_back(stretch);
  return stretches;
}

const Scheduler& settings_of(const Replayed& result) { return std::get<JobList>(result.scenario.workload).scheduler; }

/// Of what is held of a GPU at one moment: its memory where jobs share by that, else its time.
double share_held(const Job& job, const GpuType& gpu, const Scheduler& settings) {
  const bool by_memory = settings.remote_gpus == RemoteGpus::shared && job.gpus == 1 && job.gpu_memory.positive();
  return by_memory ? job.gpu_memory / gpu.memory / 1.08 : std::min(1.0, job.gpus);
}

void expect_cards_hold_their_slices(const Cluster& cluster, const std::vector<double>& shares) {
  for (GpuId gpu = 0; gpu < cluster.gpu_count(); ++gpu) {
    const SliceKind* own = cluster.slice_kind(cluster.gpus[gpu].type);
    if (shares[gpu] == 0 || own == nullptr) continue;
    std::vector<std::string> profiles;
    for (const GpuId sibling : cluster.on_card_of(gpu)) {
      if (shares[sibling] == 0) continue;
      const SliceKind* slice = cluster.slice_kind(cluster.gpus[sibling].type);
      ASSERT_NE(slice, nullptr) << "a card is used whole and in slices at once";
      profiles.push_back(slice->profile);
    }
    ASSERT_TRUE(mig_geometry(cluster.gpu_types[own->card_type])->place(profiles));
  }
}

void expect_nothing_over_committed(const Replayed& result, const std::vector<Stretch>& stretches, double time) {
  const Cluster& cluster = result.scenario.cluster;
  const Scheduler& settings = settings_of(result);
  std::vector<double> shares(cluster.gpus.size());
  std::vector<double> cpus(cluster.nodes.size());
  std::vector<Bytes> memory(cluster.nodes.size());
  for (const Stretch& stretch : stretches) {
    if (!stretch.covers(time)) continue;
    const Job& job = result.jobs()[stretch.job];
    // The timeline does not say where the CPUs of a job with remote GPUs are.
    const double part = settings.remote_gpus == RemoteGpus::off ? 1 / static_cast<double>(stretch.gpus.size()) : 0;
    for (const GpuId gpu : stretch.gpus) {
      const int node = cluster.gpus[gpu].node;
      const NodeGroup& group = cluster.group_of(gpu);
      shares[gpu] += share_held(job, cluster.type_of(gpu), settings);
      ASSERT_LE(memory[node] += job.memory * part, group.memory.value_or(Bytes::unlimited()) * 1.001);
      if (settings.policy == "gang") continue;
      ASSERT_LE(shares[gpu], 1 + tolerance);
      ASSERT_LE(cpus[node] += job.cpus * part, group.cpus.value_or(1000) + 0.01);
    }
  }
  expect_cards_hold_their_slices(cluster, shares);
}

/// This holds too where jobs take turns.
void expect_no_gpu_more_than_busy(const Timeline& timeline) {
  for (const Counter& counter : timeline.counters) {
    if (!counter.name.starts_with("activity")) continue;
    for (const auto& [time, activity] : counter.values) ASSERT_LE(activity, 1 + tolerance) << counter.name;
  }
}

void expect_needs_met(const Replayed& result, const Stretch& stretch) {
  const Cluster& cluster = result.scenario.cluster;
  const Job& job = result.jobs()[stretch.job];
  const bool local = settings_of(result).remote_gpus == RemoteGpus::off;
  EXPECT_GE(stretch.start, job.submit.value() - tolerance);
  EXPECT_EQ(stretch.gpus.size(), std::ceil(job.gpus));
  EXPECT_TRUE(!local || job.nodes == 0 || !job.resources.empty() || cluster.nodes_holding(stretch.gpus) == job.nodes);
  for (const GpuId gpu : stretch.gpus) {
    EXPECT_GE(cluster.type_of(gpu).memory, job.gpu_memory);
    EXPECT_TRUE(job.resources.empty() || resource_of(cluster.gpus[gpu].type, cluster) == job.resources[0]);
    EXPECT_TRUE(!local || job.partition.empty() ||
                std::ranges::count(cluster.group_of(gpu).partitions, job.partition) > 0);
  }
}

/// By GPU, its seconds of kernels.
std::vector<double> kernel_times(const Replayed& result) {
  std::vector<double> times(result.scenario.cluster.gpus.size());
  for (GpuId gpu = 0; gpu < std::ssize(times); ++gpu) {
    const auto counter = std::ranges::find(result.timeline.counters,
                                           "activity of " + result.scenario.cluster.gpu_name(gpu), &Counter::name);
    if (counter == result.timeline.counters.end()) continue;
    const auto& values = counter->values;
    for (std::size_t index = 1; index < values.size(); ++index)
      times[gpu] += values[index - 1].second * (values[index].first - values[index - 1].first).value();
  }
  return times;
}

void expect_work_conserved(const Replayed& result, const std::vector<Stretch>& stretches) {
  const Cluster& cluster = result.scenario.cluster;
  ListedSpeeds speeds(cluster, std::get<JobList>(result.scenario.workload));
  const std::vector<double> slowdowns = cluster.slowdowns("", result.scenario.seed);
  std::vector<double> work(result.jobs().size());
  for (const Stretch& stretch : stretches) {
    double speed = 1e9;
    for (const GpuId gpu : stretch.gpus)
      speed =
          std::min(speed, speeds.on_type(static_cast<JobId>(stretch.job), cluster.gpus[gpu].type, 1) / slowdowns[gpu]);
    // Under gang scheduling a job has one stretch, and runs in a part of it.
    const double length = stretch.end - stretch.start;
    const double turns = settings_of(result).policy == "gang" ? result.outcomes[stretch.job].held.value() : length;
    EXPECT_LE(turns, length + tolerance);
    work[stretch.job] += turns * speed;
  }
  for (std::size_t job = 0; job < work.size(); ++job) {
    const bool ran = result.jobs()[job].gpus > 0 && result.outcomes[job].end == JobEnd::completed;
    EXPECT_NEAR(work[job], ran ? result.jobs()[job].duration.value() : 0, 1e-4) << "job " << result.jobs()[job].id;
  }
}

void expect_every_job_accounted_for(const Replayed& result) {
  std::size_t explained = 0;
  for (const Rejection& rejection : result.rejections)
    explained += rejection.reason.empty() ? 0 : rejection.jobs.size();
  EXPECT_EQ(explained, result.rejected);
  EXPECT_EQ(result.completed + result.timed_out + result.rejected, result.jobs().size());
  EXPECT_GT(result.completed, result.rejected);
  EXPECT_LE(result.activity, 1 + tolerance);
  EXPECT_LE(result.utilization + result.fragmentation, 1 + tolerance);
}

void expect_sound(const Replayed& result) {
  expect_every_job_accounted_for(result);
  expect_no_gpu_more_than_busy(result.timeline);
  const std::vector<Stretch> stretches = stretches_of(result);
  std::set<double> starts;
  for (const Stretch& stretch : stretches) {
    expect_needs_met(result, stretch);
    starts.insert(stretch.start);
  }
  for (const double time : starts) expect_nothing_over_committed(result, stretches, time);
}

class EveryPolicy : public testing::TestWithParam<std::size_t> {
 protected:
  static const PolicyEntry& policy() { return policies()[GetParam()]; }

  /// Calls `check` with a few random replays for each placement.
  template <class Check>
  static void for_each_replay(const std::vector<std::string>& more_settings, Check check,
                              std::string (*make_job)(Dice&) = random_job) {
    std::uint64_t seed = GetParam() * 1000;
    for (const PlacementEntry& placement : placements()) {
      for (int trial = 0; trial < trials; ++trial) {
        Dice dice(++seed);
        std::vector<std::string> settings = random_settings(dice);
        if (policy().shares_time)
          std::erase_if(settings, [](const std::string& setting) {
            return setting.starts_with("scheduler.round") || setting.starts_with("scheduler.sticky");
          });
        settings.insert(settings.end(),
                        {fmt::format("seed={}", seed), fmt::format("scheduler.policy={}", policy().name),
                         fmt::format("scheduler.placement={}", placement.name)});
        settings.insert(settings.end(), more_settings.begin(), more_settings.end());
        SCOPED_TRACE(fmt::format("{}", fmt::join(settings, " ")));
        const std::string nodes = random_nodes(dice);
        check(replay(nodes, list_of(40, [&] { return make_job(dice); }), settings));
      }
    }
  }

  static constexpr int trials = 3;
};

TEST_P(EveryPolicy, ConservesWorkAndOverCommitsNothing) {
  for_each_replay({}, [](const Replayed& result) {
    expect_sound(result);
    expect_work_conserved(result, stretches_of(result));
  });
}

TEST_P(EveryPolicy, EndsEveryJobDespiteFailuresDriftAndABudget) {
  for_each_replay({R"(cluster.failures={"gpu_mtbf": "5h", "node_mtbf": "3h", "repair": 200})",
                   "cluster.power_budget=1500W", R"(cluster.variability.drift={"spread": 0.05, "time": 3000})",
                   R"(scheduler.profiling={"interval": 700, "duration": 20, "noise": 0.02})",
                   R"(scheduler.checkpoint={"interval": 30, "cost": 2})", "scheduler.preemption_cost=5",
                   "scheduler.power=balanced", "scheduler.enforce_time_limits=true"},
                  [](const Replayed& result) {
                    expect_sound(result);
                    EXPECT_LE(result.peak_gpu_power.value(), 1500 + tolerance);
                  });
}

constexpr auto mig_node = R"(cluster.nodes.2={"gpu": "A30", "gpus": 3, "partitions": ["a", "b"], "mig": {"layout": [
    {"devices": [1, 2], "mig-enabled": true, "mig-devices": {"1g.6gb": 2, "2g.12gb": 1}}]}})";

TEST_P(EveryPolicy, CombinesWithTheWaysOfSharing) {
  const bool queues = policy().name == "fifo" || policy().name == "easy-backfill";
  for (const std::string remote : {"off", policy().shares_time ? "exclusive" : "shared"}) {
    for_each_replay(
        {mig_node, queues ? "cluster.nodes.2.mig.reconfigure=20" : "name=fixed", "scheduler.remote_gpus=" + remote,
         "cluster.nodes.0.nic_bandwidth=5Gb/s", R"(scheduler.gang={"switch": "auto", "loss": 0.01, "slots": 2})",
         "scheduler.migration_cost=2", R"(cluster.failures={"gpu_mtbf": "20h", "node_mtbf": "10h", "repair": 200})"},
        expect_sound, random_sharing_job);
  }
}

TEST_P(EveryPolicy, RunsEveryKernelOnceHoweverGpusAreShared) {
  const auto plain_job = [](Dice& dice) {
    return joined(
        {R"({"cpus": 5, "gpu_memory": "5GiB", "gpu_busy": 0.5, "duration": 330, "speed": {"V100": 1, "K80": 1, "1g.6gb": 1}, "gpus": )",
         dice.one_of({"1", "1", "2"}), R"(, "submit": )", std::to_string(dice.between(0, 500)),
         dice.one_of({"}", R"(, "phases": {"cpu": 40, "gpu": 70}})"})});
  };
  for_each_replay(
      {mig_node, policy().shares_time ? "scheduler.remote_gpus=exclusive" : "scheduler.remote_gpus=shared",
       "cluster.variability={}"},
      [](const Replayed& result) {
        double expected = 0;
        for (const Job& job : result.jobs()) expected += job.gpus * 0.5 * (job.phases.empty() ? 330 : 210);
        const std::vector<double> times = kernel_times(result);
        EXPECT_NEAR(std::reduce(times.begin(), times.end()), expected, 1e-3);
      },
      plain_job);
}

TEST_P(EveryPolicy, EndsEveryJobThatCarriesAModel) {
  const Replayed result = replay_example(
      "elastic",
      {fmt::format("scheduler.policy={}", policy().name), "scheduler.placement=random", "jobs.generate.count=10",
       "jobs.generate.arrivals_per_hour=60", R"(jobs.generate.gpus={"1": 1, "4": 1})", "cluster.nodes.0.count=0",
       "cluster.nodes.1.count=1", "cluster.nodes.2.count=1",
       R"(cluster.nodes.1.mig={"layout": [{"devices": [7], "mig-enabled": true, "mig-devices": {"3g.40gb": 2}}]})",
       "cluster.nodes.2.storage_bandwidth=200MB/s", "cluster.failures.gpu_mtbf=50h", "cluster.power_budget=3kW",
       "scheduler.checkpoint.interval=10min"});
  EXPECT_EQ(result.completed, 10);
  EXPECT_LE(result.peak_gpu_power.value(), 3000 + tolerance);
  expect_no_gpu_more_than_busy(result.timeline);
}

INSTANTIATE_TEST_SUITE_P(Policies, EveryPolicy, testing::Range(std::size_t{0}, policies().size()),
                         [](const auto& named) {
                           std::string name(policies()[named.param].name);
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

/// When the job could start at the latest, if those that run at `time` all use up their limits.
double reservation_for(std::size_t first, double time, const Replayed& result, const std::vector<Stretch>& stretches) {
  const Cluster& cluster = result.scenario.cluster;
  const Job& job = result.jobs()[first];
  std::vector<double> free_at(cluster.gpus.size(), time);
  for (const Stretch& stretch : stretches) {
    // A later job that starts at that very moment is backfilled, and must respect the reservation.
    if (!stretch.covers(time) || (stretch.job >= first && stretch.start > time - tolerance)) continue;
    for (const GpuId gpu : stretch.gpus)
      free_at[gpu] = stretch.start + result.jobs()[stretch.job].time_limit.value_or(Seconds()).value();
  }
  std::vector<double> usable;
  for (GpuId gpu = 0; gpu < cluster.gpu_count(); ++gpu) {
    if (job.gpu_types.empty() || job.gpu_types[0] == cluster.type_of(gpu).family) usable.push_back(free_at[gpu]);
  }
  std::ranges::sort(usable);
  return usable.at(static_cast<std::size_t>(job.gpus) - 1);
}

TEST(Backfill, NeverDelaysTheHeadsReservation) {
  Dice dice(1);
  int backfilled = 0;
  for (int trial = 0; trial < 30; ++trial) {
    const std::string jobs = list_of(60, [&] {
      const int duration = dice.between(1, 300);
      return joined({R"({"duration": )", std::to_string(duration), R"(, "time_limit": )",
                     std::to_string(duration + dice.between(0, 200)), R"(, "submit": )",
                     std::to_string(dice.between(0, 1500)), R"(, "gpus": )", std::to_string(dice.between(1, 8)),
                     dice.one_of({"}", R"(, "gpu_type": "V100"})", R"(, "gpu_type": "K80"})"})});
    });
    const Replayed result =
        replay(R"([{"gpu": "V100", "gpus": 4, "count": 3}, {"gpu": "K80", "gpus": 8}])", jobs,
               {"scheduler.policy=easy-backfill",
                fmt::format("scheduler.placement={}", placements()[trial % placements().size()].name)});
    const std::vector<Stretch> stretches = stretches_of(result);
    const std::vector<double> starts = result.starts();
    double all_before_started = 0;
    for (std::size_t job = 0; job < starts.size(); ++job) {
      const double head_from = std::max(all_before_started, result.jobs()[job].submit.value());
      backfilled += starts[job] < head_from ? 1 : 0;
      EXPECT_LE(starts[job], reservation_for(job, head_from, result, stretches) + tolerance)
          << "trial " << trial << ", job " << job;
      all_before_started = std::max(all_before_started, starts[job]);
    }
  }
  EXPECT_GT(backfilled, 300);
}

}  // namespace
}  // namespace gputwin
