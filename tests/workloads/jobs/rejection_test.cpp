// Each reason for a rejection is checked against the cluster, without the scheduler's own code.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "hardware/mig.hpp"
#include "tests/workloads/jobs/random_replays.hpp"

namespace gputwin {
namespace {
using testing::HasSubstr;

std::string random_cluster(Dice& dice) {
  const auto count = [&] { return dice.one_of({"0", "1", "2"}); };
  return joined(
      {R"([{"gpu": "K80", "cpus": 4, "memory": "16GiB", "partitions": "a"},)",
       R"({"gpu": "V100", "gpus": 4, "cpus": 8, "memory": "64GiB", "partitions": "b", "count": )", count(),
       R"(}, {"gpu": "A30", "gpus": 2, "cpus": 16, "memory": "32GiB", "partitions": ["a", "c"], "count": )", count(),
       R"(, "mig": {"layout": [{"mig-enabled": true, "mig-devices": {"1g.6gb": 2, "2g.12gb": 1}, "devices": )",
       dice.one_of({"[0]", R"("all")"}), "}]}}]"});
}

std::string demanding_job(Dice& dice) {
  const std::string gpus = dice.one_of({"0", "0.5", "1", "1", "1", "2", "4", "6", "30"});
  return joined(
      {R"({"duration": 1, "gpus": )", gpus,
       dice.one_of({"", "", "", R"(, "gpu_type": "V100")", R"(, "gpu_type": "A30")", R"(, "gpu_type": "1g.6gb")"}),
       dice.one_of({"", "", "", "", R"(, "resource": "nvidia.com/gpu")", R"(, "resource": "nvidia.com/mig-1g.6gb")"}),
       dice.one_of(
           {"", "", "", R"(, "gpu_memory": "5GiB")", R"(, "gpu_memory": "20GiB")", R"(, "gpu_memory": "50GiB")"}),
       dice.one_of({"", "", "", R"(, "speed": {"A30": 1})", R"(, "speed": {"V100": 1, "2g.12gb": 1})"}),
       dice.one_of({"", "", "", R"(, "cpus": 12)", R"(, "cpus": 99)", R"(, "memory": "48GiB")"}),
       dice.one_of({"", "", R"(, "partition": "a")", R"(, "partition": "b")", R"(, "partition": "c")"}),
       gpus == "4" || gpus == "0" ? dice.one_of({"", R"(, "nodes": 1)", R"(, "nodes": 3)"}) : "", "}"});
}

/// Counts the GPUs and slices of a cluster that meet some of a job's needs.
class Census {
 public:
  Census(const Job& job, const Cluster& cluster) : job_(job), cluster_(cluster) {}

  [[nodiscard]] bool is_slice(GpuId gpu) const { return cluster_.slice_kind(cluster_.gpus[gpu].type) != nullptr; }
  [[nodiscard]] bool is_called(GpuId gpu, const std::string& name) const {
    const SliceKind* slice = cluster_.slice_kind(cluster_.gpus[gpu].type);
    return slice == nullptr ? cluster_.type_of(gpu).family == name : slice->profile == name;
  }
  [[nodiscard]] bool is_named(GpuId gpu) const { return job_.gpu_types.empty() || is_called(gpu, job_.gpu_types[0]); }
  [[nodiscard]] bool is_of_named_card(GpuId gpu) const {
    return is_named(gpu) || cluster_.type_of(gpu).family == job_.gpu_types[0];
  }
  [[nodiscard]] bool is_offered(GpuId gpu) const {
    return job_.resources.empty() || resource_of(cluster_.gpus[gpu].type, cluster_) == job_.resources[0];
  }
  [[nodiscard]] bool has_speed(GpuId gpu) const {
    return job_.speed.empty() ||
           std::ranges::any_of(job_.speed, [&](const auto& speed) { return is_called(gpu, speed.first); });
  }
  [[nodiscard]] bool has_memory(GpuId gpu) const { return cluster_.type_of(gpu).memory * 1.08 >= job_.gpu_memory; }
  [[nodiscard]] bool is_in_partition(const NodeGroup& group) const {
    return job_.partition.empty() || std::ranges::count(group.partitions, job_.partition) > 0;
  }
  /// The manual allows the job this GPU, if only as a last resort.
  [[nodiscard]] bool is_allowed(GpuId gpu) const {
    if (!is_offered(gpu) || !is_of_named_card(gpu)) return false;
    if (!is_slice(gpu) || !job_.resources.empty()) return true;
    if (job_.gpu_types.empty()) return job_.gpus == 1;
    return is_named(gpu) || (job_.gpus == 1 && (job_.gpu_memory.positive() || (!job_.speed.empty() && has_speed(gpu))));
  }
  [[nodiscard]] bool suits(GpuId gpu) const {
    return is_allowed(gpu) && has_speed(gpu) && has_memory(gpu) && is_in_partition(cluster_.group_of(gpu));
  }

  template <class Test>
  [[nodiscard]] int count(Test test) const {
    int found = 0;
    for (GpuId gpu = 0; gpu < cluster_.gpu_count(); ++gpu) found += std::invoke(test, gpu) ? 1 : 0;
    return found;
  }

 private:
  const Job& job_;
  const Cluster& cluster_;
};

/// Gives each reason, by a part of its words, and whether it holds for this job.
std::map<std::string, bool> truths_about(const Job& job, const Cluster& cluster) {
  const Census census(job, cluster);
  const auto none = [&](auto test) { return census.count(test) == 0; };
  const int suitable = census.count([&](GpuId gpu) { return census.suits(gpu); });
  const auto nodes = std::ranges::count_if(
      cluster.nodes, [&](const NodePlace& node) { return census.is_in_partition(cluster.groups[node.group]); });
  const auto of_its_family = [&](GpuId gpu) { return census.is_of_named_card(gpu); };
  return {
      {"no node is in the partition", nodes == 0},
      {"no node offers", none([&](GpuId gpu) { return census.is_offered(gpu); })},
      {"the cluster has no GPU called", none(of_its_family)},
      {"is offered as", none([&](GpuId gpu) { return of_its_family(gpu) && census.is_offered(gpu); })},
      {"needs a whole card", suitable == 0 && !none([&](GpuId gpu) { return census.is_slice(gpu); })},
      {"of memory", none([&](GpuId gpu) { return census.is_allowed(gpu) && census.has_memory(gpu); })},
      {"is 0 or unlisted",
       none([&](GpuId gpu) { return census.is_allowed(gpu) && census.has_memory(gpu) && census.has_speed(gpu); })},
      {"lack the CPUs", job.cpus > 0 && suitable + (job.gpus == 0 ? 1 : 0) > 0},
      {"lack the host memory", job.memory.positive()},
      {"nodes and may use fewer", nodes < job.nodes},
      {"on exactly", suitable >= job.gpus && (job.nodes > 0 || !job.resources.empty())},
      {"does not mix types", suitable >= job.gpus && job.gpus > 1},
      {fmt::format("and the cluster has {}", cluster.gpu_count()), job.gpus > cluster.gpu_count()},
      {"may use none", suitable == 0},
      {fmt::format("may use only {} ", suitable), suitable < job.gpus},
  };
}

bool one_gpu_would_do(const Job& job, const Cluster& cluster) {
  const Census census(job, cluster);
  return job.gpus > 0 && job.gpus <= 1 && census.count([&](GpuId gpu) {
    const NodeGroup& group = cluster.group_of(gpu);
    return census.suits(gpu) && group.cpus >= job.cpus && group.memory >= job.memory;
  }) > 0;
}

TEST_P(EveryPolicy, GivesOnlyTrueReasonsForRejections) {
  for_each_trial(1, [](Dice& dice, const std::vector<std::string>& settings) {
    const std::string nodes = random_cluster(dice);
    std::vector<std::string> jobs(80);
    std::ranges::generate(jobs, [&] { return demanding_job(dice); });
    const Replayed result = replay(nodes, list_of(jobs), settings);
    EXPECT_GT(result.rejected, 0);
    for (std::size_t index = 0; index < jobs.size(); ++index) {
      if (result.outcomes[index].end != JobEnd::rejected) continue;
      const Job& job = result.jobs()[index];
      const std::string& reason = result.rejections[result.outcomes[index].rejection].reason;
      const auto is_true = [&](const auto& truth) {
        return truth.second && reason.find(truth.first) != std::string::npos;
      };
      ASSERT_TRUE(std::ranges::any_of(truths_about(job, result.scenario.cluster), is_true) &&
                  !one_gpu_would_do(job, result.scenario.cluster))
          << reason << '\n'
          << jobs[index] << '\n'
          << nodes;
    }
  });
}

TEST(Rejections, SayThatAPolicyDoesNotMixTypes) {
  constexpr auto nodes = R"([{"gpu": "H100", "gpus": 2}, {"gpu": "A100", "gpus": 2}])";
  constexpr auto job = R"([{"gpus": 4, "duration": 1}])";
  EXPECT_EQ(replay(nodes, job).completed, 1);
  EXPECT_THAT(replay(nodes, job, {"scheduler.policy=gavel-fifo"}).rejections.at(0).reason,
              HasSubstr("does not mix types"));
}

TEST(Rejections, TellATrainingsPrecisionFromItsMemory) {
  const auto reason = [](std::string_view training) {
    return replay(
               R"([{"gpu": "V100"}, {"gpu": "A100"}])",
               fmt::format(R"([{{"steps": 1, "gpu_type": "V100", "training": {{"global_batch": 1, {}}}}}])", training))
        .rejections.at(0)
        .reason;
  };
  EXPECT_THAT(reason(R"("model": "gpt2", "precision": "bf16")"), HasSubstr("needs bf16"));
  EXPECT_THAT(reason(R"("model": "llama-3.1-70b", "precision": "fp16")"), HasSubstr("does not fit"));
}

}  // namespace
}  // namespace gputwin
