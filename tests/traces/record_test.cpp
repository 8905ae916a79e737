// A record means what it says: what a job asked for binds it, and its time belongs to where it ran.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <random>

#include "base/io/files.hpp"
#include "formats/scenario_format.hpp"
#include "tests/support/replay.hpp"

namespace gputwin::traces {
namespace {
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Overrides = std::vector<std::string>;

constexpr auto v100 = R"([{"gpu": "V100"}])";
constexpr auto a100 = R"([{"gpu": "A100"}])";
constexpr auto slices =
    R"([{"gpu": "A100-SXM4-80GB", "mig": {"layout": [{"devices": "all", "mig-enabled": true, "mig-devices": {"1g.10gb": 7}}]}}])";
constexpr auto speed_rule = R"(jobs.rules=[{"set": {"speed": {"A100": 1, "V100": 0.25}}}])";

/// A row of a dump. Its times are seconds from an arbitrary moment, and an end below zero is unknown.
struct Row {
  std::string id = "1";
  int submit = 0;
  int start = 0;
  int end = 100;
  std::string asked = "gres/gpu=1,node=1";
  std::string got = "gres/gpu=1,node=1";
  std::string state = "COMPLETED";
  std::string partition;
  std::string nodes;
  std::string constraints;
};

std::string dump(const std::vector<Row>& rows) {
  constexpr int epoch = 1'750'000'000;
  const auto moment = [](int time) { return time < 0 ? "Unknown" : std::to_string(epoch + time); };
  std::string text = "JobID|State|Partition|Submit|Start|End|ReqTRES|AllocTRES|NodeList|Constraints\n";
  for (const Row& row : rows) {
    text += fmt::format("{}|{}|{}|{}|{}|{}|{}|{}|{}|{}\n", row.id, row.state, row.partition, moment(row.submit),
                        moment(row.start), moment(row.end), row.asked, row.got, row.nodes, row.constraints);
  }
  return text;
}

/// A job that asked for what it got.
Row holding(const std::string& tres, const std::string& id = "1") { return {.id = id, .asked = tres, .got = tres}; }

Scenario scenario_with(std::string_view nodes, std::string_view trace, Overrides overrides = {}) {
  const Scratch scratch;
  overrides.push_back("jobs.trace=" + scratch.write("trace.log", trace));
  return scenario_of(fmt::format(R"({{"cluster": {{"nodes": {}}}, "jobs": {{}}}})", nodes), overrides);
}

JobList list_of(std::string_view trace, const Overrides& overrides = {}) {
  return std::get<JobList>(scenario_with(v100, trace, overrides).workload);
}

std::vector<std::string> guesses_of(const Scenario& scenario) {
  std::vector<std::string> texts;
  for (const Assumption& assumption : std::get<JobList>(scenario.workload).assumed) texts.push_back(assumption.text);
  return texts;
}

/// Every replay is also stored and run again, which must change nothing.
Replayed replayed(std::string_view nodes, std::string_view trace, const Overrides& overrides = {}) {
  Replayed first(scenario_with(nodes, trace, overrides));
  const Replayed again(scenario_of(write_scenario(first.scenario).compact()));
  EXPECT_THAT(again.finishes(), are_near(first.finishes()));
  EXPECT_EQ(guesses_of(again.scenario), guesses_of(first.scenario));
  return first;
}

double seconds_of(std::string_view nodes, const Row& row, const Overrides& overrides = {}) {
  const Replayed result = replayed(nodes, dump({row}), overrides);
  EXPECT_THAT(result.rejections, IsEmpty()) << row.got;
  return result.finishes().at(0);
}

TEST(Requests, BindAJobAndWhatItGotDoesNot) {
  constexpr auto grown = R"([{"gpu": "V100"}, {"gpu": "H100"}])";
  const std::string typed = "gres/gpu=1,gres/gpu:v100=1,node=1";
  const Row second{.id = "2", .start = 100, .end = 200, .got = typed};
  const Replayed free = replayed(grown, dump({{.got = typed}, second}));
  EXPECT_THAT(free.starts(), are_near({0, 0}));
  EXPECT_THAT(guesses_of(free.scenario), IsEmpty());
  EXPECT_THAT(replayed(grown, dump({holding(typed), holding(typed, "2")})).starts(), are_near({0, 100}));
}

TEST(Requests, ThatWereNotExportedAreGuessedUntilARuleSaysOtherwise) {
  const std::string trace = dump({{.asked = "", .got = "gres/gpu:v100=1"}});
  EXPECT_THAT(list_of(trace).jobs.at(0).gpu_types, ElementsAre("v100"));
  EXPECT_THAT(guesses_of(replayed(v100, trace).scenario),
              ElementsAre(AllOf(HasSubstr("1 job:"), HasSubstr("ReqTRES"))));
  EXPECT_THAT(list_of(trace, {R"(jobs.rules=[{"set": {"gpu_type": []}}])"}).assumed, IsEmpty());
}

TEST(Requests, IncludeConstraints) {
  const auto with = [](const char* id, const char* type, const char* constraints) {
    return Row{.id = id, .got = fmt::format("gres/gpu:{}=1", type), .constraints = constraints};
  };
  const JobList list = list_of(dump({with("1", "v100", "[t4|v100]"), with("2", "v100", "old"), with("3", "v100", "ib"),
                                     with("4", "t4", "ib"), with("5", "t4", "ib&t4*1")}));
  EXPECT_THAT(list.jobs.at(0).gpu_types, ElementsAre("t4", "v100"));
  EXPECT_THAT(list.jobs.at(1).gpu_types, ElementsAre("v100"));
  EXPECT_THAT(list.jobs.at(2).gpu_types, IsEmpty());
  EXPECT_THAT(list.jobs.at(4).gpu_types, ElementsAre("t4"));
  EXPECT_THAT(list.assumed.at(0).text, HasSubstr("3 jobs: a --constraint"));
}

TEST(Requests, ThatLeftTheNodesOpenFitOnOne) {
  EXPECT_NEAR(seconds_of(R"([{"gpu": "V100", "gpus": 4}])", {.asked = "gres/gpu=4,node=1", .got = "gres/gpu=4,node=3"}),
              100, 1e-6);
}

TEST(Requests, AreReadFromJsonToo) {
  const JobList list = list_of(R"({"jobs": [{"job_id": 9, "state": {"current": ["RUNNING"]}, "het": {"job_id": 9},
      "time": {"submission": 1750000000, "start": 1750000000, "end": 0, "elapsed": 70},
      "tres": {"requested": [{"type": "gres", "name": "gpu", "count": 1}],
               "allocated": [{"type": "gres", "name": "gpu:v100", "count": 1}]}}]})");
  const Job& job = list.jobs.at(0);
  EXPECT_THAT(job.gpu_types, IsEmpty());
  EXPECT_THAT(job.recorded_on, ElementsAre("v100"));
  EXPECT_EQ(job.duration, Seconds(70));
  EXPECT_THAT(list.assumed.at(1).text, HasSubstr("heterogeneous"));
}

TEST(RecordedTime, BelongsToItsGpuWhetherOrNotTheClusterHasOne) {
  const Row row{.got = "gres/gpu:v100=1"};
  EXPECT_NEAR(seconds_of(v100, row, {speed_rule}), 100, 1e-6);
  EXPECT_NEAR(seconds_of(a100, row, {speed_rule}), 25, 1e-6);
  EXPECT_NEAR(seconds_of(v100, {.got = "gres/gpu:a100=1"}, {speed_rule}), 400, 1e-6);
  EXPECT_NEAR(seconds_of(a100, {.got = "gres/gpu:old=1"}, {speed_rule, "jobs.gpu_aliases.old=V100"}), 25, 1e-6);
  EXPECT_NEAR(seconds_of(R"([{"gpu": "A100", "gpus": 2}])", {.got = "gres/gpu:a100=1,gres/gpu:v100=1"}, {speed_rule}),
              25, 1e-6)
      << "the slower GPU had set its pace";
}

TEST(RecordedTime, IsRepeatedWhileItsGpuHasRoom) {
  const std::string trace = dump({{.got = "gres/gpu:v100=1"}, {.id = "2", .got = "gres/gpu:v100=1"}});
  for (const char* nodes : {R"([{"gpu": "V100"}, {"gpu": "A100"}])", R"([{"gpu": "A100"}, {"gpu": "V100"}])"}) {
    EXPECT_THAT(replayed(nodes, trace, {speed_rule}).finishes(), are_near({100, 25}));
    EXPECT_THAT(replayed(nodes, trace, {speed_rule, "scheduler.placement=fastest"}).finishes(), are_near({25, 100}));
  }
}

TEST(RecordedTime, BelongsToItsSlice) {
  const Row row{.got = "gres/gpu:a100_1g.10gb=1"};
  const double slowdown = replay(slices, R"([{"duration": 1}])").finishes().at(0);
  ASSERT_GT(slowdown, 2);
  for (const Overrides& overrides : {Overrides{}, Overrides{speed_rule}}) {
    EXPECT_NEAR(seconds_of(slices, row, overrides), 100, 1e-6);
    EXPECT_NEAR(seconds_of(R"([{"gpu": "A100-SXM4-80GB"}])", row, overrides), 100 / slowdown, 1e-6);
  }
  EXPECT_NEAR(seconds_of(slices, holding("gres/gpu:1g.10gb=3,node=1")), 100, 1e-6);
}

TEST(RecordedTime, OnAnUnlistedGpuStillRunsThere) {
  const Replayed result =
      replayed(v100, dump({holding("gres/gpu:v100=1")}), {R"(jobs.rules=[{"set": {"speed": {"A100": 2}}}])"});
  EXPECT_THAT(result.finishes(), are_near({100}));
  EXPECT_THAT(guesses_of(result.scenario), ElementsAre(HasSubstr("has speed 1")));
}

TEST(RecordedTime, FindsItsGpuByNodeOrPartitionOrSaysThatItCannot) {
  constexpr auto both = R"([{"gpu": "V100", "hosts": "v1", "partitions": ["old", "all"]},
                            {"gpu": "A100", "hosts": "a1", "partitions": "all"}])";
  EXPECT_NEAR(seconds_of(both, {.partition = "old"}, {speed_rule}), 100, 1e-6);
  const auto list = [&](const Row& row) {
    return std::get<JobList>(scenario_with(both, dump({row}), {speed_rule}).workload);
  };
  EXPECT_EQ(list({.partition = "all", .nodes = "v1"}).jobs.at(0).recorded_speed, 0.25);
  EXPECT_THAT(list({.partition = "all"}).assumed.at(0).text, HasSubstr("recorded_on"));
}

TEST(RecordedTime, OnUnlikeHostsIsThatOfTheSlowest) {
  constexpr auto both = R"([{"gpu": "V100", "hosts": "v1"}, {"gpu": "A100", "hosts": "a1"}])";
  EXPECT_NEAR(seconds_of(both, {.asked = "gres/gpu=2", .got = "gres/gpu=2,node=2", .nodes = "a1,v1"}, {speed_rule}),
              100, 1e-6);
  constexpr auto cut = R"([{"gpu": "A100-SXM4-80GB", "hosts": "m1", "mig": {"layout": [{"devices": "all",
      "mig-enabled": true, "mig-devices": {"1g.10gb": 1, "3g.40gb": 1}}]}}])";
  for (const char* got : {"gres/gpu=1", "gres/gpu=2"})
    EXPECT_NEAR(seconds_of(cut, {.asked = got, .got = got, .nodes = "m1"}), 100, 1e-6);
}

TEST(RecordedTime, HasItsHostsSpeedInIt) {
  constexpr auto nodes = R"([{"gpu": "V100", "cpu_speed": 0.25, "partitions": "slow", "hosts": "v1"},
                             {"gpu": "A100", "partitions": "fast", "hosts": "a1"}])";
  const Row on_cpus{.asked = "cpu=1,gres/gpu=0", .got = "cpu=1", .partition = "slow"};
  const Row on_gpu{.id = "2", .got = "gres/gpu:v100=1"};
  const auto finishes = [&](Overrides overrides, const char* keys) {
    overrides.push_back(fmt::format(R"(jobs.rules=[{{"match": {{"gpus": 1}}, "set": {{{}}}}}])", keys));
    return replayed(nodes, dump({on_cpus, on_gpu}), overrides).finishes();
  };
  EXPECT_THAT(finishes({}, R"("gpu_busy": 0.6)"), are_near({100, 100}));
  EXPECT_THAT(finishes({}, R"("gpu_busy": 0.6, "phases": [{"cpu": 7}, {"gpu": 13}])"), are_near({100, 100}));
  EXPECT_THAT(finishes({}, R"("gpu_busy": 0.6, "gpu_type": "A100")"), are_near({100, 60 + 40 * 0.25}));
  EXPECT_THAT(finishes({"jobs.nominal_times=true"}, R"("gpu_busy": 0.6)"), are_near({400, 60 + 40 / 0.25}));
}

TEST(RecordedTime, HasTheListedSlowdownsOfItsGpusInIt) {
  constexpr auto nodes = R"([{"gpu": "V100", "gpus": 2, "hosts": "v[1-2]"}])";
  const Overrides listed{R"(cluster.variability={"slowdowns": {"all": [1, 2, 3, 4]}})"};
  const auto nominal = [&](const Row& row) {
    return std::get<JobList>(scenario_with(nodes, dump({row}), listed).workload).jobs.at(0).duration.value();
  };
  EXPECT_NEAR(seconds_of(nodes, holding("gres/gpu:v100=4"), listed), 100, 1e-6);
  EXPECT_NEAR(nominal({.got = "gres/gpu=2", .nodes = "v2"}), 100 / 4.0, 1e-9);
  EXPECT_NEAR(nominal({.nodes = "v1"}), 100 / 1.5, 1e-9);
  EXPECT_NEAR(nominal({.got = "gres/gpu:v100=2"}), 100 / ((2 + 3 * 2 + 4 * 3) / 6.0), 1e-9) << "there are six pairs";
  EXPECT_EQ(nominal({}), 100);
  EXPECT_THAT(guesses_of(scenario_with(nodes, dump({{}}), listed)), ElementsAre(HasSubstr("which nodes")));
}

TEST(RecordedTime, IsLengthenedByAPowerLimitAndSaysSo) {
  const Replayed result = replayed(R"([{"gpu": "V100", "power_limit": "150W"}])", dump({holding("gres/gpu:v100=1")}));
  EXPECT_GT(result.finishes().at(0), 100);
  EXPECT_THAT(guesses_of(result.scenario), ElementsAre(HasSubstr("power limits")));
}

TEST(RecordedTime, AcrossNodesHasThePenaltyInIt) {
  const Overrides penalty{"scheduler.cross_node_penalty=2"};
  const Row row{.asked = "gres/gpu=2,node=1", .got = "gres/gpu=2,node=2"};
  EXPECT_NEAR(seconds_of(R"([{"gpu": "V100", "count": 2}])", row, penalty), 100, 1e-6);
  EXPECT_NEAR(seconds_of(R"([{"gpu": "V100", "gpus": 2}])", row, penalty), 50, 1e-6);
  EXPECT_THAT(list_of(dump({holding("gres/gpu=2")}), penalty).assumed.at(0).text, HasSubstr("recorded_nodes"));
}

TEST(RecordedTime, IsAlsoKnownInOtherFormatsAndToRules) {
  EXPECT_THAT(replayed(a100, "id,duration,recorded_on\na,100,V100\nb,100,\n", {speed_rule}).finishes(),
              are_near({25, 125}));
  constexpr auto pods =
      "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time,scheduled_time\n"
      "a,1000,64,1,1000,V100,0,100,0\n";
  EXPECT_THAT(replayed(v100, pods, {speed_rule}).finishes(), are_near({100}));
  const std::string rule =
      R"(jobs.rules=[{"match": {"recorded_on": "v1*"}, "set": {"duration": 7, "speed": {"V100": 0.5}}}])";
  EXPECT_NEAR(seconds_of(v100, {.got = "gres/gpu:v100=1"}, {rule}), 14, 1e-6) << "a rule's duration is at speed 1";
  EXPECT_THAT(refusal_of([] { list_of("id,duration,recorded_on\na,1,V1000x\n", {speed_rule}); }),
              HasSubstr("gpu_aliases"));
}

TEST(States, ARunningJobHoldsItsGpusToTheEndOfTheFile) {
  // It waited for something that the file does not show, and must not be over before the others come.
  const Row running{.start = 500, .end = -1, .state = "RUNNING"};
  const Replayed result =
      replayed(R"([{"gpu": "V100", "gpus": 2}])", dump({running,
                                                        {.id = "2", .submit = 600, .start = 600, .end = 700},
                                                        {.id = "3", .submit = 600, .start = 700, .end = 800}}));
  EXPECT_THAT(result.starts(), are_near({0, 100, 200}));
  EXPECT_THAT(result.finishes(), are_near({300, 200, 300}));
  EXPECT_THAT(guesses_of(result.scenario), ElementsAre(HasSubstr("had not ended")));
}

TEST(States, ARunningJobKeepsAWaitThatTheFileExplains) {
  const JobList list = list_of(dump({{}, {.id = "2", .submit = 10, .start = 100, .end = -1, .state = "SUSPENDED"}}));
  EXPECT_EQ(list.jobs.at(1).recorded_wait, Seconds(90));
}

TEST(States, JobsOfNoLengthCountUnlessTheyNeverRan) {
  const Replayed result = replayed(v100, dump({{.end = 0},
                                               {.id = "2", .end = 0, .state = "FAILED"},
                                               {.id = "3", .end = 0, .state = "CANCELLED by 7"},
                                               {.id = "4", .start = -1, .got = "", .state = "CANCELLED"},
                                               {.id = "5_[1-9]", .start = -1, .end = -1, .got = "", .state = "PENDING"},
                                               {.id = "6_1", .end = 30, .state = "CANCELLED by 7"}}));
  EXPECT_THAT(result.finishes(), are_near({0, 0, 30}));
  ASSERT_EQ(result.skipped.size(), 2);
  EXPECT_EQ(std::pair(result.skipped[0].count, result.skipped[1].count), (std::pair<std::int64_t, std::int64_t>(2, 1)));
}

TEST(States, ARunArrivesAfterTheRunBeforeIt) {
  const JobList list = list_of(dump({{.start = 130, .end = 200}, {.state = "REQUEUED"}}));
  EXPECT_EQ(std::tuple(list.jobs.at(1).id, list.jobs.at(1).submit, list.jobs.at(1).recorded_wait),
            std::tuple("1#2", Seconds(100), Seconds(30)));
}

TEST(States, JoinedExportsKeepTheFinishedRecord) {
  const Row running{.end = -1, .state = "RUNNING"};
  const Row later{.id = "2", .submit = 900, .start = 900, .end = 950};
  for (const auto& rows : {std::vector<Row>{running, {}, later}, std::vector<Row>{{}, running, later}}) {
    const JobList list = list_of(dump(rows));
    ASSERT_EQ(list.jobs.size(), 2);
    EXPECT_EQ(list.jobs[0].duration, Seconds(100));
  }
}

TEST(States, ASuspendedJobKeptItsGpusButNotItsCpus) {
  const JobList list = list_of(
      "JobID|Submit|Start|ElapsedRaw|Suspended|AllocTRES\n"
      "1|1750000000|1750000000|60|00:00:40|gres/gpu=1\n2|1750000000|1750000000|60|00:00:40|cpu=1\n");
  EXPECT_EQ(std::pair(list.jobs.at(0).duration, list.jobs.at(1).duration), std::pair(Seconds(100), Seconds(60)));
}

TEST(States, APodThatWasNeverDeletedRunsToTheEndOfTheFile) {
  const JobList list = list_of(
      "name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time,scheduled_time\n"
      "a,1000,64,1,500,0,,10\nb,1000,64,1,500,20,90,20\n");
  EXPECT_EQ(list.jobs.at(0).duration, Seconds(80));
}

TEST(AJobThatRan, TakesItsCpusAndMemoryByNode) {
  constexpr auto nodes = R"([{"gpu": "V100", "gpus": 4, "count": 2, "cpus": 40, "memory": "90GiB"}])";
  for (const char* got : {"cpu=80,mem=180G,gres/gpu=7,node=2", "cpu=80,mem=180G,gres/gpu=1,node=2"}) {
    EXPECT_NEAR(seconds_of(nodes, holding(got)), 100, 1e-6);
    EXPECT_NEAR(seconds_of(nodes, {.got = got}), 100, 1e-6);
  }
  const Replayed full =
      replayed(nodes, dump({holding("cpu=80,gres/gpu=5,node=2"), holding("cpu=1,gres/gpu=1,node=1", "2")}));
  EXPECT_THAT(full.starts(), are_near({0, 100}));
  EXPECT_THAT(replay(nodes, R"([{"duration": 9, "gpus": 5, "nodes": 2, "cpus": 80}])").finishes(), are_near({9}));
  EXPECT_EQ(replayed(nodes, dump({holding("cpu=82,gres/gpu=5,node=2")})).rejections.size(), 1);
}

TEST(AJobThatRan, MayCountTheThreadsOfAPresetsCores) {
  // The presets have 40 and 128 cores.
  constexpr auto nodes = R"([{"preset": "dgx-1-v100"}, {"preset": "dgx-a100-80gb"}])";
  const auto on_v100 = [](int cpus, const char* id) {
    return holding(fmt::format("cpu={},gres/gpu:v100=1,node=1", cpus), id);
  };
  const Replayed result = replayed(nodes, dump({on_v100(60, "1"), on_v100(20, "2"), on_v100(2, "3")}));
  EXPECT_THAT(result.starts(), are_near({0, 0, 100}));
  EXPECT_THAT(guesses_of(result.scenario), ElementsAre(HasSubstr("threads")));
  EXPECT_THAT(replayed(nodes, dump({on_v100(40, "1"), on_v100(2, "2")})).starts(), are_near({0, 100}));
  const Row on_cpus{.got = "cpu=80,node=1", .nodes = "d1"};
  EXPECT_NEAR(seconds_of(R"([{"preset": "dgx-1-v100", "hosts": "d1"}])", on_cpus), 100, 1e-6);
}

TEST(AJobThatRan, KeepsItsCpusOnNodesThatStateTheirs) {
  for (const int cpus : {19, 20, 21, 39, 40}) {
    const Replayed result =
        replayed(fmt::format(R"([{{"gpu": "V100", "cpus": {}}}])", cpus), dump({holding("cpu=40,gres/gpu=1,node=1")}));
    EXPECT_EQ(result.rejections.empty(), cpus == 40) << cpus;
  }
}

TEST(AJobThatRan, MayNameItsGpuAsTheSiteDoes) {
  constexpr auto nodes = R"([{"gpu": "V100", "hosts": "v1"}, {"gpu": "A100", "hosts": "a1"}])";
  Row row = holding("gres/gpu:big=1");
  Row twin = holding("gres/gpu:big=1", "2");
  const Replayed result = replayed(nodes, dump({row, twin}));
  EXPECT_THAT(result.starts(), are_near({0, 0}));
  EXPECT_THAT(guesses_of(result.scenario), ElementsAre(HasSubstr(R"("big" is taken for any)")));
  row.nodes = "a1";
  twin.nodes = "a1";
  EXPECT_THAT(replayed(nodes, dump({row, twin})).starts(), are_near({0, 100}));
}

TEST(AJobThatRan, MayNameAVariantOfTheClustersFamily) {
  for (const char* got : {"gres/gpu:nvidia_a100_80gb_pcie=1", "gres/gpu:a100_40=1"})
    EXPECT_NEAR(seconds_of(a100, holding(got), {speed_rule}), 100, 1e-6);
  EXPECT_EQ(replayed(R"([{"gpu": "A100-SXM4-40GB"}])", dump({holding("gres/gpu:a100_80=1")})).rejections.size(), 1);
}

TEST(AJobThatRan, IsRejectedForATypeThatItAskedForAndNotForAGuess) {
  EXPECT_EQ(replayed(a100, dump({holding("gres/gpu:v100=1")})).rejections.size(), 1);
  const Row untold{.asked = "", .got = "gres/gpu:v100=1"};
  EXPECT_NEAR(seconds_of(a100, untold, {speed_rule}), 25, 1e-6);
  EXPECT_THAT(guesses_of(scenario_with(a100, dump({untold}))), ElementsAre(HasSubstr("accept any")));
}

TEST(AJobThatRan, OutlivesItsPartitionUnlessItRanElsewhere) {
  constexpr auto nodes = R"([{"gpu": "V100", "partitions": "new", "hosts": "v1"}])";
  const auto rejected = [&](const Row& row) { return replayed(nodes, dump({row, {.id = "2"}})).rejections.size(); };
  EXPECT_EQ(rejected({.partition = "old"}), 0);
  EXPECT_EQ(rejected({.asked = "cpu=1", .got = "cpu=1", .partition = "old", .nodes = "v1"}), 0);
  EXPECT_EQ(rejected({.asked = "cpu=1", .got = "cpu=1", .partition = "old"}), 1);
  EXPECT_EQ(rejected({.partition = "old", .nodes = "t7"}), 1);
  EXPECT_EQ(rejected({.got = "gres/gpu:t4=1", .partition = "old"}), 1);
  EXPECT_THAT(replayed(nodes, "1 0 0 30 1 -1 -1 1 60 -1 1 4 4 -1 1 3 -1 -1\n").finishes(), are_near({30}));
  constexpr auto emptied =
      R"([{"gpu": "V100", "partitions": "new"}, {"gpu": "V100", "partitions": "old", "count": 0}])";
  EXPECT_EQ(replayed(emptied, dump({{.partition = "old"}})).rejections.size(), 1);
}

TEST(AJobThatRan, IsNeverRejectedOnItsCluster) {
  struct Node {
    const char* type;
    int gpus;
    int cpus;
    int gibibytes;
  };
  constexpr std::array<Node, 4> nodes{
      {{"a100", 4, 64, 500}, {"a100", 4, 64, 500}, {"v100", 2, 24, 700}, {"t4", 8, 48, 90}}};
  std::vector<std::string> groups;
  groups.reserve(nodes.size());
  for (const Node& node : nodes) {
    groups.push_back(fmt::format(R"({{"gpu": "{}", "gpus": {}, "cpus": {}, "memory": "{}GiB"}})", node.type, node.gpus,
                                 node.cpus, node.gibibytes));
  }
  std::mt19937 random(7);
  const auto up_to = [&](int most) { return static_cast<int>(random() % (most + 1)); };
  std::vector<Row> rows;
  for (int id = 0; id < 300; ++id) {
    const int chosen = 1 + up_to(14);
    std::map<std::string, int> tres;
    for (int index = 0; index < std::ssize(nodes); ++index) {
      if (chosen / (1 << index) % 2 == 0) continue;
      const Node& node = nodes.at(index);
      const int gpus = id % 5 == 0 ? 0 : 1 + up_to(node.gpus - 1);
      ++tres["node"];
      tres["gres/gpu"] += gpus;
      tres[fmt::format("gres/gpu:{}", node.type)] += gpus;
      tres["cpu"] += std::min(node.cpus, 1 + up_to(2 * node.cpus));
      tres["mem"] += 1024 * std::min(node.gibibytes, 1 + up_to(2 * node.gibibytes));
    }
    std::string got;
    for (const auto& [name, count] : tres) got += fmt::format("{}={},", name, count);
    rows.push_back({.id = std::to_string(id), .asked = id % 2 == 0 ? got : "node=1", .got = got});
  }
  const Replayed result = replayed(fmt::format("[{}]", fmt::join(groups, ",")), dump(rows));
  EXPECT_THAT(result.rejections, IsEmpty());
}

TEST(Shares, OfShardsAndMpsFillAGpuExactly) {
  std::vector<Row> rows;
  rows.reserve(7);
  for (int id = 0; id < 7; ++id) rows.push_back(holding("gres/shard=1,gres/shard:v100=1,node=1", std::to_string(id)));
  const Replayed stated = replayed(v100, dump(rows), {"jobs.shards_per_gpu=6"});
  EXPECT_THAT(stated.starts(), are_near({0, 0, 0, 0, 0, 0, 100}));
  EXPECT_THAT(guesses_of(stated.scenario), IsEmpty());
  const Scenario guessed = scenario_with(v100, dump({holding("gres/shard=2"), holding("gres/mps=30", "2")}));
  const std::vector<Job>& jobs = std::get<JobList>(guessed.workload).jobs;
  EXPECT_EQ(std::pair(jobs.at(0).gpus, jobs.at(1).gpus), std::pair(0.25, 0.3));
  EXPECT_THAT(guesses_of(guessed), ElementsAre(HasSubstr("shards_per_gpu"), HasSubstr("mps_per_gpu")));
}

TEST(Accounting, WithoutGpusIsRefusedUnlessARuleGivesThem) {
  const std::string trace =
      dump({{.asked = "cpu=4", .got = "cpu=4,node=2", .partition = "gpu"}, holding("cpu=4", "2")});
  const Overrides misspelt{R"(jobs.rules=[{"match": {"partition": "gpus"}, "set": {"gpus": 1}}])"};
  EXPECT_EQ(list_of(trace, {R"(jobs.rules=[{"set": {"gpus": 0}}])"}).jobs.size(), 2);
  for (const Overrides& overrides :
       {Overrides{}, Overrides{"jobs.gpu_jobs_only=true"}, Overrides{speed_rule}, misspelt})
    EXPECT_THAT(refusal_of([&] { list_of(trace, overrides); }), HasSubstr("AccountingStorageTRES"));
  const Replayed result = replayed(
      v100, trace, {"jobs.gpu_jobs_only=true", R"(jobs.rules=[{"match": {"partition": "gpu"}, "set": {"gpus": 1}}])"});
  EXPECT_THAT(result.finishes(), are_near({100}));
}

TEST(Bars, InFreeTextAreReadRight) {
  constexpr auto header = "JobID|JobName|User|State|Submit|Start|End|AllocTRES|Constraints";
  constexpr auto middle = "ann|FAILED|1750000000|1750000000|1750000060|gres/gpu=1";
  for (const char* ending : {"\n", "|\n"}) {
    for (const auto& [name, constraints] :
         {std::pair("a|b", ""), std::pair("a||2|", "t4|v100"), std::pair("", "t4|v100")}) {
      const Job job =
          list_of(fmt::format("{0}{1}7|{2}|{3}|{4}{1}", header, ending, name, middle, constraints)).jobs.at(0);
      EXPECT_EQ(std::tuple(job.user, job.duration, job.gpu_types.size()),
                std::tuple("ann", Seconds(60), *constraints == 0 ? 0 : 2))
          << name;
    }
  }
}

TEST(Bars, ThatCannotBePlacedAreNamed) {
  constexpr auto rest = "1750000000|1750000000|1750000060|gres/gpu=1\n";
  EXPECT_THAT(refusal_of([&] { list_of(std::string("JobID|User|Submit|Start|End|AllocTRES\n7|ann|bob|") + rest); }),
              AllOf(HasSubstr("line 2"), HasSubstr(R"("bob" seems to be the surplus)")));
  EXPECT_THAT(refusal_of([&] {
                list_of(std::string("JobID|JobName|User|Comment|Submit|Start|End|AllocTRES\n7|a|b|c|d|") + rest);
              }),
              HasSubstr(R"(user could be "b" or "c")"));
}

TEST(Swf, MayHaveASitesOwnColumns) {
  const JobList list = list_of(
      "1 0 0 30 1 -1 -1 1 60 -1 1 4 4 -1 1 -1 -1 -1 0.5 long\n2 5 0 40 1 -1 -1 1 60 -1 1 4 4 -1 1 -1 -1 -1 7\n");
  EXPECT_EQ(list.jobs.at(1).duration, Seconds(40));
  EXPECT_THAT(list.assumed.at(0).text, HasSubstr("2 jobs: each processor"));
}

TEST(Swf, CountsAJobOfNoLengthUnlessItWasCancelled) {
  const JobList list =
      list_of("1 0 9 0 1 -1 -1 1 60 -1 5 4 4 -1 1 -1 -1 -1\n2 5 0 0 1 -1 -1 1 60 -1 1 4 4 -1 1 -1 -1 -1\n");
  ASSERT_EQ(list.jobs.size(), 1);
  EXPECT_EQ(list.jobs[0].id, "2");
}

TEST(BareMemory, ThatIsTooSmallToBeMeantIsRefusedEverywhere) {
  constexpr auto plain = "id,duration\na,1\n";
  const std::vector<std::pair<const char*, Overrides>> cases{
      {"id,duration,gpu_memory\na,1,24\n", {}},
      {"id,duration,memory\na,1,64000\n", {}},
      {R"([{"duration": 1, "memory": "24"}])", {}},
      {plain, {R"(jobs.rules=[{"match": {"id": "none"}, "set": {"gpu_memory": 24}}])"}},
      {plain, {"cluster.nodes.0.memory=2063000"}},
      {plain, {R"(cluster.nodes.0.gpu={"base": "V100", "name": "mine", "memory": 32})"}}};
  for (const auto& refused : cases)
    EXPECT_THAT(refusal_of([&] { list_of(refused.first, refused.second); }), HasSubstr("GiB")) << refused.first;
  const Job job = list_of("id,duration,memory,gpu_memory,copy_bytes\na,1,0,8000000000,512\n").jobs.at(0);
  EXPECT_EQ(std::tuple(job.memory, job.gpu_memory, job.traffic.copied), std::tuple(Bytes(), Bytes(8e9), Bytes(512)));
  EXPECT_EQ(list_of(R"([{"duration": 1, "memory": "24B"}])").jobs.at(0).memory, Bytes(24));
}

// Slurm 22.05.8 printed this for the manual's command, on two emulated nodes whose jobs only slept.
TEST(ARealExport, ReplaysWholeOnItsCluster) {
  const Replayed result =
      replayed(R"([{"gpu": "A100", "gpus": 2, "cpus": 16}, {"gpu": "V100", "gpus": 2, "cpus": 8}])",
               read_text_file(source_path("tests/data/sacct-22.05.txt")), {"jobs.shards_per_gpu=4"});
  EXPECT_THAT(result.rejections, IsEmpty());
  EXPECT_THAT(result.skipped, IsEmpty());
  const auto job = [&](std::string_view id) { return result.jobs().at(result.position_of(id)); };
  EXPECT_EQ(job("4").gpus, 0.5);
  EXPECT_THAT(job("5").gpu_types, ElementsAre("a100", "v100"));
  EXPECT_EQ(job("11").duration, Seconds(7)) << "it was suspended for 5 of them";
  EXPECT_EQ(job("12").duration, Seconds(22)) << "it was still suspended";
  EXPECT_EQ(job("10#2").duration, Seconds(14)) << "it was requeued, and still ran";
}

TEST(TheManual, ExportsTheFieldsOfTheSample) {
  std::string header = read_text_file(source_path("traces/samples/sacct.txt"));
  header.resize(header.find('\n'));
  std::ranges::replace(header, '|', ',');
  EXPECT_THAT(read_text_file(source_path("docs/job-traces.md")),
              AllOf(HasSubstr("--duplicates"), HasSubstr("--format=" + header + " ")));
  EXPECT_THAT(guesses_of(replay_example("slurm-replay").scenario), ElementsAre(HasSubstr("had not ended")));
}

}  // namespace
}  // namespace gputwin::traces
