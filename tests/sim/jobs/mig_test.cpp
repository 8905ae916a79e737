#include "hardware/mig.hpp"

#include <fmt/format.h>

#include <set>

#include "hardware/catalogue/catalogue.hpp"
#include "tests/support/replay.hpp"

namespace gputwin::sim {
namespace {
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

const MigGeometry& geometry_of(std::string_view gpu) { return *mig_geometry(*catalogue::find_gpu(gpu)); }

/// Finds every set of placed slices that do not overlap.
class Layouts {
 public:
  Layouts(std::string_view gpu, std::string_view left_out) : geometry_(geometry_of(gpu)) {
    for (const MigProfile& profile : geometry_.profiles) {
      if (profile.media || profile.name == left_out) continue;
      for (const int start : profile.starts) placed_.emplace_back(profile.name, ((1 << profile.width) - 1) << start);
    }
    extend(0, 0, {});
  }

  /// Counts all of them, those to which nothing can be added, and those again without regard to position.
  [[nodiscard]] std::array<std::size_t, 3> counts() const { return {all_, maximal_, multisets_.size()}; }

 private:
  void extend(std::size_t first, int taken, const std::vector<std::string>& slices) {
    ++all_;
    EXPECT_TRUE(geometry_.place(slices));
    if (std::ranges::all_of(placed_, [&](const auto& slice) { return (slice.second & taken) != 0; })) {
      ++maximal_;
      multisets_.insert(slices);
    }
    for (std::size_t index = first; index < placed_.size(); ++index) {
      if ((placed_[index].second & taken) != 0) continue;
      std::vector<std::string> more = slices;
      more.push_back(placed_[index].first);
      extend(index + 1, taken | placed_[index].second, more);
    }
  }

  const MigGeometry& geometry_;
  std::vector<std::pair<std::string, int>> placed_;
  std::size_t all_ = 0;
  std::size_t maximal_ = 0;
  std::set<std::vector<std::string>> multisets_;
};

TEST(MigLayouts, AreAsManyAsThePlacementRulesAllow) {
  EXPECT_THAT(Layouts("A100-SXM4-40GB", "1g.10gb").counts(), ElementsAre(298, 19, 14));
  for (const char* gpu : {"A100-SXM4-40GB", "A100-SXM4-80GB", "H100", "H200", "GH200", "B200"})
    EXPECT_THAT(Layouts(gpu, "").counts(), ElementsAre(723, 78, 38));
  EXPECT_THAT(Layouts("A30", "").counts(), ElementsAre(26, 5, 4));
}

TEST(MigLayouts, NeedMoreThanCountingOrFirstFit) {
  const MigGeometry& a100 = geometry_of("A100-SXM4-40GB");
  EXPECT_THAT(a100.place({"3g.20gb", "4g.20gb"}), testing::Optional(ElementsAre(4, 0)));
  EXPECT_FALSE(a100.place({"3g.20gb", "3g.20gb", "1g.5gb"}));
  EXPECT_FALSE(a100.place({"4g.20gb", "2g.10gb", "2g.10gb"}));
  EXPECT_FALSE(a100.place({"1g.5gb+me", "1g.5gb+me"}));
  EXPECT_EQ(a100.find("1g.10gb")->width, 2);
  EXPECT_EQ(geometry_of("A100-SXM4-80GB").find("1g.10gb")->width, 1);
}

std::string node_with(std::string_view slices, std::string_view more = "") {
  return fmt::format(
      R"([{{"gpu": "A100-SXM4-40GB", "gpus": 2, "mig": {{"layout": [{{"devices": "all", "mig-enabled": true, "mig-devices": {{{}}}}}]{}}}}}])",
      slices, more);
}

constexpr auto any_job = R"([{"duration": 1}])";
constexpr auto assorted = R"("1g.5gb": 2, "2g.10gb": 1, "3g.20gb": 1)";

TEST(MigLayouts, AreRefusedWithTheReason) {
  const auto refusal = [](const std::string& nodes) { return refusal_of([&] { replay(nodes, any_job); }); };
  EXPECT_THAT(refusal(node_with(R"("3g.20gb": 2, "1g.5gb": 1)")),
              AllOf(HasSubstr("GPU 0"), HasSubstr("9 memory slots")));
  EXPECT_THAT(refusal(node_with(R"("1g.5gb": 8)")), HasSubstr("8 compute slices"));
  EXPECT_THAT(refusal(node_with(R"("3g.40gb": 1)")), HasSubstr("3g.20gb"));
  EXPECT_THAT(refusal(node_with(assorted, R"(, "strategy": "single")")), HasSubstr(R"(use "mixed")"));
}

std::vector<std::string> slots_under(std::string_view yaml) {
  const Scratch scratch;
  const Cluster cluster =
      scenario_of(
          R"({"jobs": [{"duration": 1}], "cluster": {"nodes": [{"gpu": ["A30", "A100-SXM4-40GB", "A30"], "mig": {"layout": "mine"}}]}})",
          {"cluster.nodes.0.mig.config=" + scratch.write("mig.yaml", yaml)})
          .cluster;
  std::vector<std::string> names;
  names.reserve(cluster.gpus.size());
  for (GpuId gpu = 0; gpu < cluster.gpu_count(); ++gpu) names.push_back(cluster.type_of(gpu).name);
  return names;
}

TEST(MigFiles, MayBeAConfigMapWithFiltersAndDevices) {
  EXPECT_THAT(slots_under(R"(kind: Namespace
---
kind: ConfigMap
data:
  config.yaml: |
    version: v1
    mig-configs:
      mine:
        - {device-filter: 0x20b710de, devices: [1, 2], mig-enabled: true, mig-devices: {2g.12gb: 2}}
        - device-filter: ["0x233010DE", "0x20B010DE"]
          devices: all
          mig-enabled: true
          mig-devices:
            "7g.40gb": 1
)"),
              ElementsAre("A30", "A100-SXM4-40GB MIG 7g.40gb", "A30 MIG 2g.12gb", "A30 MIG 2g.12gb"));
}

Cluster cut_up(std::string_view gpu, std::string_view filter, std::string_view slices) {
  return scenario_of(
             fmt::format(R"({{"jobs": [{{"duration": 1}}], "cluster": {{"nodes": [{{"gpu": "{}", "mig": {{"layout": [
      {{"device-filter": "{}", "devices": "all", "mig-enabled": true, "mig-devices": {{{}}}}}]}}}}]}}}})",
                         gpu, filter, slices))
      .cluster;
}

TEST(MigFiles, CutEveryCardThatHasMig) {
  EXPECT_EQ(cut_up("B200", "0x290110DE", R"("1g.23gb": 2, "3g.90gb": 1)").gpu_count(), 3);
  EXPECT_EQ(cut_up("GB200", "0x294110DE", R"("1g.23gb": 2, "2g.47gb": 1, "3g.93gb": 1)").gpu_count(), 4);
  EXPECT_EQ(cut_up("GB200", "0x294110DE", R"("1g.24gb": 3, "4g.95gb": 1)").gpu_count(), 4);
  EXPECT_EQ(cut_up("GH200-96GB", "0x234210DE", R"("3g.48gb": 2)").gpu_count(), 2);
  EXPECT_EQ(cut_up("GH200-144GB", "0x234810DE", R"("1g.36gb": 4)").gpu_count(), 4);
}

TEST(MigFiles, BlameTheFilterOnlyOnACardThatHasMig) {
  EXPECT_THAT(refusal_of([] { cut_up("L40S", "0x26B910DE", ""); }),
              AllOf(HasSubstr("has no MIG"), testing::Not(HasSubstr("check its"))));
  EXPECT_THAT(refusal_of([] { cut_up("B200", "0x233010DE", ""); }),
              AllOf(HasSubstr("device-filter"), HasSubstr("0x290110DE")));
}

TEST(MigSlices, HaveTheMultiprocessorsOfTheirProfile) {
  for (const auto& [profile, count] : {std::pair("1g.10gb", 16),
                                       {"1g.20gb", 26},
                                       {"2g.20gb", 32},
                                       {"3g.40gb", 60},
                                       {"4g.40gb", 64},
                                       {"7g.80gb", 132}}) {
    const Cluster cluster = cut_up("H100-SXM5-80GB", "0x233010DE", fmt::format(R"("{}": 1)", profile));
    EXPECT_EQ(cluster.type_of(0).multiprocessors, count);
    EXPECT_NEAR(cluster.type_of(0).peak(Precision::bf16) / cluster.gpu_types[0].peak(Precision::bf16), count / 132.0,
                1e-12);
  }
}

TEST(MigFiles, AreRefusedWithThePlace) {
  const std::vector<std::array<const char*, 2>> cases{{"version: v1\nmig-configs:\n  mine: [\n", "line 4"},
                                                      {"version: v1\nmig-configs: {mien: []}", "mien"},
                                                      {"version: v1\nmig-configs: {mine: []}", "no entry"},
                                                      {"a: &a [*a]", "too much"},
                                                      {"a: 1\na: 2", "twice"},
                                                      {"", "mig-configs"}};
  for (const auto& refused : cases) EXPECT_THAT(refusal_of([&] { slots_under(refused[0]); }), HasSubstr(refused[1]));
}

TEST(MigFiles, CheckListsTheSlices) {
  EXPECT_THAT(run_gputwin({"check", source_path("scenarios/mig.json")}).out,
              AllOf(HasSubstr("GPU 2: NVIDIA A100-SXM4-40GB\n  MIG 3g.20gb     Device  0:"),
                    HasSubstr("nvidia.com/mig-1g.5gb: 12")));
}

TEST(MigPods, AskForResourcesByTheStrategysNames) {
  const std::string pods =
      R"([{"resource": "nvidia.com/gpu", "duration": 10, "speed": {"2g.10gb": 1}, "replicas": 7}])";
  EXPECT_THAT(replay(node_with(R"("2g.10gb": 3)", R"(, "strategy": "single")"), pods).finishes(),
              are_near({10, 10, 10, 10, 10, 10, 20}));
  EXPECT_THAT(replay(node_with(R"("2g.10gb": 3)"), pods).rejections.at(0).reason,
              HasSubstr("the cluster has nvidia.com/mig-2g.10gb"));
}

TEST(MigPods, HaveOneKindOfSliceOrNone) {
  const Replayed result =
      replay(node_with(assorted), R"([{"duration": 1, "resource": ["nvidia.com/mig-1g.5gb", "nvidia.com/mig-2g.10gb"]},
      {"id": "none", "gpus": 0, "duration": 1, "resource": "nvidia.com/mig-1g.5gb"}, {"gpus": 2, "duration": 1}])");
  EXPECT_THAT(result.rejections.at(0).reason, HasSubstr("more than one kind"));
  EXPECT_THAT(result.rejections.at(1).reason, HasSubstr("whole card"));
  EXPECT_EQ(result.of("none").end, JobEnd::completed);
  EXPECT_EQ(result.utilization, 0);
}

TEST(MigPods, TakeTheSmallestSliceThatHoldsThemAtItsMeasuredSpeed) {
  const Replayed result = replay(node_with(assorted), R"([{"id": "a", "duration": 100, "gpu_memory": "10GiB"},
      {"id": "b", "duration": 100, "class": "transformer", "gpu_memory": "10GiB"}, {"duration": 1, "gpu_memory": "21GiB"}])");
  EXPECT_EQ(result.scenario.cluster.type_of(result.gpus_of("a").at(0)).name, "A100-SXM4-40GB MIG 2g.10gb");
  // The median of MISO's set-ups on this slice is 0.47.
  EXPECT_NEAR(Seconds(100) / result.of("a").finish, 0.47, 0.1);
  EXPECT_GT(result.of("b").finish, result.of("a").finish);
  EXPECT_NEAR(result.of("a").gpu_time / result.of("a").finish, 2.0 / 7, 1e-9);
  EXPECT_EQ(result.rejected, 1);
}

std::string gpu_given(const std::string& nodes, std::string_view keys) {
  const Replayed result = replay(nodes, fmt::format(R"([{{"id": "a", "duration": 1{}}}])", keys));
  return result.rejected > 0 ? result.rejections[0].reason
                             : result.scenario.cluster.type_of(result.gpus_of("a").at(0)).name;
}

TEST(MigPods, GetASliceBesideWholeCardsOnlyIfTheyAskOrSayThatTheyFit) {
  const std::string nodes =
      R"([{"gpu": "A100-SXM4-40GB", "partitions": "whole"}, {"gpu": "A100-SXM4-40GB", "partitions": "cut", "mig": {"layout": [
      {"devices": "all", "mig-enabled": true, "mig-devices": {"1g.5gb": 2, "3g.20gb": 1}}]}}])";
  for (const char* keys : {"", R"(, "resource": "nvidia.com/gpu")", R"(, "gpu_type": "a100", "gpu_memory": "4GiB")"})
    EXPECT_EQ(gpu_given(nodes, keys), "A100-SXM4-40GB");
  for (const char* keys : {R"(, "gpu_memory": "4GiB")", R"(, "gpu_type": "1g.5gb")",
                           R"(, "gpu_type": "1g.5gb", "gpus": 2)", R"(, "speed": {"1g.5gb": 1})"})
    EXPECT_THAT(gpu_given(nodes, keys), HasSubstr("1g.5gb"));
  EXPECT_THAT(gpu_given(nodes, R"(, "partition": "cut")"), HasSubstr("3g.20gb"));
  EXPECT_THAT(replay(nodes, R"([{"duration": 9, "replicas": 2}])").starts(), are_near({0, 9}));
}

TEST(MigPods, WithoutAWholeCardTakeTheLargestSliceUnlessTheyNameACard) {
  EXPECT_THAT(gpu_given(node_with(assorted), ""), HasSubstr("3g.20gb"));
  EXPECT_THAT(gpu_given(node_with(assorted), R"(, "gpu_type": "a100", "gpu_memory": "8GiB")"), HasSubstr("2g.10gb"));
  for (const char* keys : {R"(, "gpu_type": "a100")", R"(, "speed": {"A100": 1})", R"(, "gpus": 0.5)"})
    EXPECT_THAT(gpu_given(node_with(assorted), keys), HasSubstr("it needs a whole card"));
  EXPECT_THAT(gpu_given(node_with(assorted), R"(, "gpu_type": "h100")"), HasSubstr("no GPU called"));
}

TEST(MigPods, DrawNoMoreThanTheirCard) {
  const Replayed sliced =
      replay(node_with(R"("1g.5gb": 7)"), R"([{"duration": 10, "speed": {"1g.5gb": 1}, "replicas": 14}])");
  EXPECT_NEAR(
      sliced.energy / replay(R"([{"gpu": "A100-SXM4-40GB", "gpus": 2}])", R"([{"duration": 10, "gpus": 2}])").energy, 1,
      1e-9);
  EXPECT_NEAR(sliced.utilization, 1, 1e-9);
}

TEST(MigReconfiguration, CutsIdleCardsForTheQueueAndTakesTime) {
  const std::string nodes = node_with(R"("1g.5gb": 7)", R"(, "reconfigure": 30)");
  const Replayed result =
      replay(nodes, R"([{"duration": 100, "speed": {"1g.5gb": 1}}, {"duration": 10, "speed": {"4g.20gb": 1}},
      {"duration": 10, "speed": {"3g.20gb": 1}}, {"duration": 10, "gpus": 2}])");
  // The second card gets a 4g and a 3g, and each card is made whole once both are idle.
  EXPECT_THAT(result.starts(), are_near({0, 30, 30, 130}));
  EXPECT_EQ(result.reconfigurations, 3);
  EXPECT_THAT(refusal_of([&] { replay(nodes, any_job, {"scheduler.policy=las"}); }), HasSubstr("mig.reconfigure"));
}

TEST(MigReconfiguration, MakesCardsWholeForAJobThatAlsoNeedsOtherGpus) {
  std::string nodes = node_with(R"("1g.5gb": 7)", R"(, "reconfigure": 30)");
  nodes.insert(1, R"({"gpu": "V100"}, )");
  EXPECT_THAT(replay(nodes, R"([{"gpus": 3, "duration": 1}])").starts(), are_near({30}));
}

TEST(MigTraining, RunsOnOneSliceWithItsMemory) {
  const auto step = [](const std::string& nodes, const std::vector<std::string>& overrides = {}) {
    return train(scenario_of(
        fmt::format(
            R"({{"cluster": {{"nodes": {}}}, "training": {{"model": "gpt2-medium", "global_batch": 8, "micro_batch": 4, "plan": {{"dp": 1}}}}}})",
            nodes),
        overrides));
  };
  const TrainingResult half = step(node_with(R"("3g.20gb": 2)"));
  const double stretch = half.step_time / step(R"([{"gpu": "A100-SXM4-40GB"}])").step_time;
  EXPECT_GT(stretch, 1.7);
  EXPECT_LT(stretch, 108.0 / 42);
  EXPECT_TRUE(half.fits);
  EXPECT_FALSE(step(node_with(R"("1g.5gb": 7)")).fits);
  EXPECT_THAT(refusal_of([&] { step(node_with(R"("3g.20gb": 2)"), {"training.plan.dp=2"}); }), HasSubstr("NCCL"));
}

TEST(SsdOnADgx, ScalesAsOneJobButNotAsEightCopies) {
  const auto run = [](int copies, int gpus) {
    return replay_example("ssd-copies", {fmt::format("jobs.0.replicas={}", copies), fmt::format("jobs.0.gpus={}", gpus),
                                         fmt::format("jobs.0.training.global_batch={}", 64 * gpus)});
  };
  const Replayed one = run(1, 1);
  EXPECT_LT(run(1, 8).makespan / one.makespan, 1.1);
  EXPECT_LT(run(5, 1).makespan / one.makespan, 1.02);
  const Replayed eight = run(8, 1);
  EXPECT_GT(eight.makespan / one.makespan, 1.2);
  // The same kernels are spread over a longer time.
  EXPECT_NEAR(eight.series.samples.front().active_gpus / one.series.samples.front().active_gpus,
              8 * (one.makespan / eight.makespan), 1e-6);
}

}  // namespace
}  // namespace gputwin::sim
