// A recorded job holds what it got, and is bound by what it asked for.

#include "tests/traces/slurm_dump.hpp"

namespace gputwin::traces {
namespace {
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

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

}  // namespace
}  // namespace gputwin::traces
