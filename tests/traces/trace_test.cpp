#include <fmt/format.h>

#include <numeric>

#include "base/io/files.hpp"
#include "base/text.hpp"
#include "tests/traces/slurm_dump.hpp"
#include "workloads/jobs/format/job_format.hpp"
#include "workloads/jobs/policies/gavel_shares.hpp"

namespace gputwin::traces {
namespace {
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

constexpr auto bare_scenario = R"({"cluster": {"nodes": [{"gpu": "V100", "gpus": 8}]}, "jobs": {}})";

JobList jobs_with(const Overrides& overrides) {
  return std::get<JobList>(scenario_of(bare_scenario, overrides).workload);
}

JobList jobs_of_file(const std::string& path, Overrides overrides = {}) {
  overrides.push_back("jobs.trace=" + path);
  return jobs_with(overrides);
}

/// The file's name gives no hint of its format.
JobList jobs_in(std::string_view text, const Overrides& overrides = {}) {
  const Scratch scratch;
  return jobs_of_file(scratch.write("trace.log", text), overrides);
}

std::vector<std::pair<std::string, std::int64_t>> skipped_in(const JobList& list) {
  std::vector<std::pair<std::string, std::int64_t>> counts;
  counts.reserve(list.skipped.size());
  for (const SkippedRows& rows : list.skipped) counts.emplace_back(rows.reason, rows.count);
  return counts;
}

TEST(NativeTraces, ReadAlikeInEveryForm) {
  for (const char* text : {"id,submit,gpus,duration,speed:V100\na,60,2,5400,0.5\n",
                           "My jobs\r\n\r\nID;Submit;GPUs;Duration;Speed:V100\r\na;1min;2;1:30:00;0,5\r\n",
                           R"([{"id": "a", "submit": 60, "gpus": 2, "duration": "1.5h", "speed": {"V100": 0.5}}])"}) {
    const Job job = jobs_in(text).jobs.at(0);
    EXPECT_EQ(std::tuple(job.id, job.submit, job.gpus, job.duration), std::tuple("a", Seconds(60), 2, hours(1.5)))
        << text;
    EXPECT_THAT(job.speed, ElementsAre(Pair("V100", 0.5)));
  }
}

TEST(NativeTraces, MayBeCompressed) {
  const std::string packed = source_path("tests/data/jobs.csv.gz");
  EXPECT_EQ(jobs_of_file(packed).jobs.at(1).duration, Seconds(1800.5));
  const Scratch scratch;
  const std::string cut = scratch.path("cut.gz");
  std::filesystem::copy_file(packed, cut);
  std::filesystem::resize_file(cut, 60);
  EXPECT_THAT(refusal_of([&] { jobs_of_file(cut); }), HasSubstr("cut.gz"));
}

TEST(NativeTraces, RefuseWithThePlaceAndTheMend) {
  const std::vector<std::array<const char*, 3>> cases{{"id,duration\na,10\nb,-1\n", "line 3", "duration"},
                                                      {"id,duration,gpsu\na,10,1\n", "gpsu", "gpus"},
                                                      {"id,duration,gpus\na,10,1.5\n", "line 2", "whole number"},
                                                      {"id,submit,duration\na,01/02/2024,1\n", "line 2", "ambiguous"},
                                                      {"id,duration\na,1:30\n", "line 2", "90min"},
                                                      {"id,duration,speed:V1000x\na,1,1\n", "V1000x", "gpu_aliases"},
                                                      {"id,submit\na,1\n", R"(job "a")", "duration"},
                                                      {"hello\n", "not recognised", "jobs.format"}};
  for (const auto& refused : cases) {
    EXPECT_THAT(refusal_of([&] { jobs_in(refused[0]); }),
                AllOf(HasSubstr("trace.log"), HasSubstr(refused[1]), HasSubstr(refused[2])));
  }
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

TEST(NativeTraces, HaveAColumnForEachPlainKeyOfAJob) {
  const std::vector<std::pair<std::string, std::string>> values{{"id", R"("a")"},
                                                                {"class", R"("c")"},
                                                                {"user", R"("u")"},
                                                                {"account", R"("x")"},
                                                                {"partition", R"("p")"},
                                                                {"command", R"("true")"},
                                                                {"submit", "5"},
                                                                {"gpus", "2"},
                                                                {"duration", "60"},
                                                                {"steps", "7"},
                                                                {"time_limit", "90"},
                                                                {"recorded_wait", "3"},
                                                                {"recorded_on", R"("V100")"},
                                                                {"recorded_nodes", "1"},
                                                                {"priority", "4"},
                                                                {"weight", "2"},
                                                                {"gpu_busy", "0.5"},
                                                                {"cpus", "6"},
                                                                {"memory", R"("8GiB")"},
                                                                {"nodes", "1"},
                                                                {"gpu_type", R"("V100|A100")"},
                                                                {"gpu_memory", R"("9GiB")"},
                                                                {"max_gpus", "4"},
                                                                {"max_batch", "64"},
                                                                {"noise_scale", "100"},
                                                                {"resource", R"("nvidia.com/gpu")"},
                                                                {"copy_bytes", R"("1GB")"},
                                                                {"gpu_calls", "10"},
                                                                {"pageable", "true"},
                                                                {"interactive", "true"}};
  std::string header = "replicas";
  std::string row = "1";
  Json object = Json::object();
  for (const auto& [key, value] : values) {
    header += "," + key;
    row += "," + value;
    object.set(key, Json::parse(value, key));
  }
  const auto written = [](const std::string& trace) {
    return write_job(jobs_in(trace).jobs.at(0), Cluster()).compact();
  };
  const std::string from_csv = written(header + "\n" + row + "\n");
  EXPECT_EQ(from_csv, written("[" + object.compact() + "]"));
  EXPECT_EQ(from_csv, written("[" + from_csv + "]"));
  EXPECT_EQ(field_of(from_csv).members().size(), values.size());
}

TEST(Sacct, ReplaysWhatRanAndCountsTheRest) {
  const JobList list = jobs_of_file(source_path("traces/samples/sacct.txt"));
  EXPECT_THAT(skipped_in(list), ElementsAre(Pair(HasSubstr("step"), 1), Pair(HasSubstr("never ran"), 1)));
  ASSERT_EQ(list.jobs.size(), 7);
  const Job& job = list.jobs[1];
  EXPECT_EQ(std::tuple(job.gpus, job.nodes, job.cpus, job.memory), std::tuple(8, 2, 64, gibibytes(512)));
  EXPECT_EQ(std::tuple(job.submit, job.time_limit, job.recorded_wait),
            std::tuple(Seconds(600), hours(2), Seconds(6620)));
  EXPECT_THAT(job.gpu_types, ElementsAre("a100"));
  EXPECT_EQ(list.jobs[2].duration, Seconds(300)) << "a failed job runs for its elapsed time";
  EXPECT_EQ(list.jobs[5].submit, hours(1)) << "a held job arrives when it is eligible";
}

TEST(Sacct, WithoutAHeaderNeedsItsColumns) {
  constexpr auto row = "7|1700000000|1700000010|1700000070|cpu=1,gres/gpu=2\n";
  EXPECT_THAT(refusal_of([] { jobs_in(row); }), HasSubstr("jobs.columns"));
  EXPECT_EQ(jobs_in(row, {"jobs.columns=JobID,Submit,Start,End,AllocTRES"}).jobs.at(0).duration, Seconds(60));
}

TEST(Sacct, SurvivesASpreadsheetOrSaysWhyNot) {
  static constexpr auto quoted = R"("JobID"|"Submit"|"Start"|"ElapsedRaw"|"AllocTRES"
"7"|"{0}"|"{0}"|"{1}"|"cpu=1,gres/gpu=2")";
  EXPECT_EQ(jobs_in(fmt::format(quoted, "2025-03-03 08:00", "7200")).jobs.at(0).duration, hours(2));
  EXPECT_THAT(refusal_of([] { jobs_in(fmt::format(quoted, "45719.33", "7200")); }), HasSubstr("year first"));
  EXPECT_THAT(refusal_of([] { jobs_in(fmt::format(quoted, "2025-03-03 08:00", "7.200")); }),
              HasSubstr("whole seconds"));
}

TEST(Sacct, JsonMayWrapItsNumbers) {
  for (const char* limit : {"90", R"({"set": true, "infinite": false, "number": 90})"}) {
    const Job job = jobs_in(fmt::format(R"({{"jobs": [{{"job_id": 5, "state": {{"current": ["FAILED"]}},
        "time": {{"submission": 1700000000, "start": 1700000030, "end": 1700000130, "elapsed": 100, "limit": {}}},
        "tres": {{"allocated": [{{"type": "gres", "name": "gpu:v100", "count": 2}}, {{"type": "mem", "count": 2048}}]}}}}]}})",
                                        limit))
                        .jobs.at(0);
    EXPECT_EQ(std::tuple(job.gpus, job.memory, job.time_limit, job.recorded_wait),
              std::tuple(2, gibibytes(2), hours(1.5), Seconds(30)));
  }
}

TEST(OtherFormats, Swf) {
  const JobList list = jobs_in(
      "; Version: 2.2\n  1  10  5 100  4 -1 -1  4 200 -1 1 3 1 -1 -1 -1 -1 -1\n2 20 -1 -1 4 -1 -1 4 200 -1 5 3 1 -1 -1 "
      "-1 -1 -1\n");
  const Job& job = list.jobs.at(0);
  EXPECT_EQ(std::tuple(job.gpus, job.duration, job.time_limit, job.user),
            std::tuple(4, Seconds(100), Seconds(200), "3"));
  EXPECT_THAT(skipped_in(list), ElementsAre(Pair(HasSubstr("not known"), 1)));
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

TEST(OtherFormats, PhillyIsSortedByDate) {
  const JobList list = jobs_in(
      "timestamp,duration,num_gpus,gpu_time,cluster\n2020-03-01 00:00:05,6.0,2,12.0,x\n2020-02-28 "
      "00:00:00,9.0,1,9.0,y\n");
  EXPECT_EQ(std::tuple(list.jobs.at(1).submit, list.jobs.at(1).account), std::tuple(hours(48) + Seconds(5), "x"));
}

TEST(OtherFormats, AlibabaWithItsNodes) {
  const Scratch scratch;
  const Replayed result(scenario_of(
      bare_scenario,
      {"cluster.nodes=" +
           scratch.write(
               "nodes.csv",
               "sn,cpu_milli,memory_mib,gpu,model\nn0,8000,4096,1,P100\nn1,8000,4096,1,T4\nn2,8000,4096,0,\n"),
       "jobs.trace=" +
           scratch.write(
               "pods.csv",
               "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time,scheduled_time\n"
               "a,1000,64,1,600,T4,0,11,1\nb,1000,64,1,600,T4|A10,0,20,10\nc,1000,64,1,400,,3,9,\n")}));
  EXPECT_THAT(result.finishes(), are_near({10, 20}));
  EXPECT_EQ(result.skipped.at(0).first, "line 4");
}

TEST(OtherFormats, GavelCountsSteps) {
  const Scratch scratch;
  constexpr auto trace = "Net (batch size 8)\tpython3 train.py\t--steps\t1\t1000\t30.0\t2\n";
  EXPECT_THAT(refusal_of([] { jobs_in(trace); }), HasSubstr("throughputs"));
  const std::string table = scratch.write(
      "t.json",
      R"json({"v100": {"('Net (batch size 8)', 2)": {"null": 10}}, "k80": {"('Net (batch size 8)', 2)": {"null": 2}}})json");
  const Job job = jobs_in(trace, {"jobs.throughputs=" + table}).jobs.at(0);
  EXPECT_EQ(job.duration, Seconds(100));
  EXPECT_THAT(job.speed, ElementsAre(Pair("v100", 1), Pair("k80", 0.2)));
}

TEST(Options, LimitScaleRulesAndAliases) {
  const JobList list = jobs_in("id,submit,duration,partition,gpu_type\nc,30,1,x,\nb,20,1,accel,site\na,10,1,x,\n",
                               {"jobs.limit=2", "jobs.arrival_scale=2", "jobs.gpu_aliases.site=V100",
                                R"(jobs.rules=[{"match": {"partition": "acc*"}, "set": {"gpu_memory": "10GiB"}}])"});
  ASSERT_EQ(list.jobs.size(), 2);
  EXPECT_EQ(list.jobs[0].gpu_memory, Bytes());
  EXPECT_EQ(std::tuple(list.jobs[1].submit, list.jobs[1].gpu_memory, list.jobs[1].gpu_types.at(0)),
            std::tuple(Seconds(10), gibibytes(10), "V100"));
}

TEST(Options, OfAnotherFormatAreNotRead) {
  EXPECT_EQ(jobs_in("id,duration\na,1\n", {"jobs.throughputs=absent.json"}).jobs.size(), 1);
}

TEST(Rules, RefuseAMatchWithoutAValue) {
  EXPECT_THAT(
      refusal_of([] { jobs_in("id,duration\na,1\n", {R"(jobs.rules=[{"match": {"user": null}, "set": {}}])"}); }),
      HasSubstr("jobs.rules.0.match.user"));
}

TEST(Generator, TakesNoStepsForTheSecondsOfAnotherKind) {
  const std::string recipe = R"(jobs.generate={"count": 1, "job": {"training": {"model": "gpt2", "global_batch": 8}},
                                               "steps": 500, "kinds": [{"job": {"duration": 7}}]})";
  EXPECT_EQ(jobs_with({recipe}).jobs.at(0).duration, Seconds(7));
}

TEST(Generator, FollowsItsRecipeAndItsSeed) {
  const std::string recipe =
      R"(jobs.generate={"count": 20000, "arrivals_per_hour": 10, "gpus": {"1": 3, "8": 1}, "duration": {"median": "1h", "sigma": 1}})";
  const std::vector<Job> jobs = jobs_with({recipe}).jobs;
  const auto share_of = [&](auto is_meant) {
    return static_cast<double>(std::ranges::count_if(jobs, is_meant)) / 20000;
  };
  EXPECT_NEAR(jobs.back().submit / hours(2000), 1, 0.03);
  EXPECT_NEAR(share_of([](const Job& job) { return job.gpus == 8; }), 0.25, 0.01);
  EXPECT_NEAR(share_of([](const Job& job) { return job.duration < hours(std::exp(1)); }), 0.8413, 0.01);
  EXPECT_EQ(jobs_with({recipe}).jobs.back().submit, jobs.back().submit);
  EXPECT_NE(jobs_with({recipe, "seed=2"}).jobs.back().submit, jobs.back().submit);
}

class PublicTraces : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(path(""))) GTEST_SKIP() << "needs the public data in " << path("");
  }
  static std::string path(const std::string& name) { return shared_path("data/jobs/" + name); }
};

TEST_F(PublicTraces, EveryRowIsAJobOrCounted) {
  const std::string header = read_text_file(path("slurm-sonar/header.txt"));
  const std::vector<std::pair<std::string, Overrides>> traces{
      {"slurm-sonar/sacct_output.txt", {"jobs.columns=" + header.substr(0, header.find('\n'))}},
      {"swf/hpc2n.swf", {}},
      {"alibaba/gpu-v2023/csv/openb_pod_list_gpuspec33.csv", {}},
      {"gavel/traces/msr/seed=0/2869ce.trace", {"jobs.throughputs=" + path("gavel/simulation_throughputs.json")}}};
  for (const auto& [name, overrides] : traces) {
    const JobList list = jobs_of_file(path(name), overrides);
    std::int64_t rows = std::ssize(list.jobs) + (name.ends_with(".csv") ? 1 : 0);
    for (const SkippedRows& skipped : list.skipped) rows += skipped.count;
    const auto lines = split_names(read_text_file(path(name)), '\n');
    EXPECT_EQ(rows, std::ranges::count_if(lines, [](const std::string& line) { return line[0] != ';'; })) << name;
  }
}

TEST_F(PublicTraces, GavelsProgramsReachTheirKnownOptima) {
  const JobList list = jobs_of_file(path("gavel/traces/physical_cluster/minimize_makespan.trace"),
                                    {"jobs.throughputs=" + path("gavel/physical_cluster_throughputs.json")});
  std::vector<gavel::Claim> claims;
  for (const Job& job : list.jobs) {
    std::map<std::string, double> speeds(job.speed.begin(), job.speed.end());
    claims.push_back({job.gpus, {speeds["v100"], speeds["p100"], speeds["k80"]}, 1, job.duration});
  }
  EXPECT_NEAR(gavel::max_min_fair(claims, {8, 16, 24}).objective, 0.570289, 1e-6);
  EXPECT_NEAR(gavel::least_makespan(claims, {8, 16, 24}).objective, 61536.05, 0.1);
}

}  // namespace
}  // namespace gputwin::traces
