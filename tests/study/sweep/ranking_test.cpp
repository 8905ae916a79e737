#include "base/io/table.hpp"
#include "study/sweep/comparison.hpp"
#include "study/sweep/slurm.hpp"
#include "tests/support/in_a_folder.hpp"

namespace gputwin::study {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class SweepRanking : public InAFolder {
 protected:
  SweepRanking() {
    write("mixed.json", R"({"cluster": {"nodes": [{"gpu": "A100", "gpus": 4}]}, "jobs": [
        {"id": "wide", "gpus": 4, "duration": 900}, {"id": "narrow", "duration": 100, "time_limit": 50}]})");
  }

  /// Says why each row is not ranked, and checks that the table, the JSON, the CSV and the report agree.
  std::vector<std::string> reasons(const std::string& scenario, const std::string& axis) {
    table = gputwin({"sweep", scenario, "--vary", axis, "--out", "out"}).out;
    rows = field_of(gputwin({"sweep", scenario, "--vary", axis, "--out", "out", "--json"}).out)["rows"].items();
    const Table summary = Table::of_file(scratch.path("out/summary.csv"), {"to_best", "not_ranked"});
    std::vector<std::string> all;
    for (const Field& row : rows) {
      const std::string reason = row.has("not_ranked") ? row["not_ranked"].text() : "";
      EXPECT_EQ(row.has("to_best"), reason.empty());
      EXPECT_EQ(summary.text(all.size(), "not_ranked"), reason);
      EXPECT_EQ(summary.text(all.size(), "to_best").empty(), !reason.empty());
      EXPECT_THAT(table, HasSubstr(reason));
      EXPECT_THAT(read("out/report.html"), HasSubstr(reason));
      all.push_back(reason);
    }
    return all;
  }

  [[nodiscard]] double to_best(std::size_t row) const { return rows.at(row)["to_best"].number(0, 1e9); }
  [[nodiscard]] double mean(std::size_t row, const char* key) const {
    return rows.at(row)["metrics"][key]["mean"].number(0, 1e18);
  }

  std::string table;
  std::vector<Field> rows;
};

TEST_F(SweepRanking, LeavesOutAClusterThatRejectsAJob) {
  EXPECT_THAT(reasons("mixed.json", "cluster.nodes.0.gpus=2,4,8"), ElementsAre("1 job rejected", "", ""));
  // The jobs end at 900 s and 1,000 s on four GPUs, and at 900 s and 100 s on eight.
  EXPECT_DOUBLE_EQ(to_best(1), 1.9);
  EXPECT_DOUBLE_EQ(to_best(2), 1);
  EXPECT_THAT(read("out/runs.csv"), HasSubstr("1 job rejected"));
}

TEST_F(SweepRanking, LeavesOutJobsThatWereCutShort) {
  EXPECT_THAT(reasons("mixed.json", "scheduler.enforce_time_limits=true,false"), ElementsAre("1 job timed out", ""));
}

TEST_F(SweepRanking, LeavesOutASmallerWorkload) {
  write("transfer.json", R"({"cluster": {"nodes": [{"gpu": "A100", "gpus": 4}]},
                             "collective": {"op": "all_reduce", "bytes": "1GB"}})");
  for (const auto& [scenario, axis] : {std::pair("mixed.json", "jobs.1.replicas=1,3"),
                                       {"mixed.json", "jobs.0.duration=10,900"},
                                       {"step.json", "training.model=gpt2,gpt2-xl"},
                                       {"transfer.json", "collective.bytes=1MB,1GB"},
                                       {"transfer.json", "collective.op=all_gather,all_reduce"}}) {
    EXPECT_THAT(reasons(scenario, axis), ElementsAre("a smaller workload", "")) << axis;
  }
}

TEST_F(SweepRanking, ComparesUnequalBatchesByTheirThroughput) {
  EXPECT_THAT(reasons("step.json", "training.global_batch=2,32"), ElementsAre("", ""));
  EXPECT_LT(mean(0, "step_time_s"), mean(1, "step_time_s"));
  EXPECT_DOUBLE_EQ(to_best(1), 1);
  EXPECT_NEAR(to_best(0), mean(1, "tokens_per_s") / mean(0, "tokens_per_s"), 1e-9);
  EXPECT_THAT(table, HasSubstr("for a token"));
}

TEST_F(SweepRanking, GivesPeopleNoSpeedOfAStepThatDoesNotFit) {
  write("small.json", R"({"cluster": {"nodes": [{"gpu": {"base": "A100", "memory": "40GiB"}}]},
                          "training": {"model": "gpt2", "global_batch": 4}})");
  EXPECT_THAT(reasons("small.json", "cluster.nodes.0.gpu.memory=2GiB,40GiB"), ElementsAre("does not fit", ""));
  EXPECT_THAT(table, testing::ContainsRegex("2GiB +- +- +- "));
  EXPECT_GT(mean(0, "step_time_s"), 0);
}

TEST_F(SweepRanking, ShowsWhichVariantsAssumedWhat) {
  EXPECT_THAT(reasons("step.json", R"(cluster.assumed=null,["the racks are cool"])"), ElementsAre("", ""));
  EXPECT_THAT(rows.at(0)["assumed"].json().compact(), Not(HasSubstr("racks")));
  EXPECT_THAT(rows.at(1)["assumed"].json().compact(), HasSubstr("the racks are cool"));
  for (const std::string& text : {table, read("out/report.html")})
    EXPECT_THAT(text, testing::ContainsRegex("in the variant .*: the racks are cool"));
}

TEST(Shortfall, OfOneSeedIsThatOfItsRow) {
  const VariantOutcome whole{.result = field_of(R"({"jobs_rejected": 0})")};
  const VariantOutcome partial{.result = field_of(R"({"jobs_rejected": 2, "jobs_failed": 1})")};
  EXPECT_EQ(shortfall_of(std::vector{whole, whole}), "");
  EXPECT_EQ(shortfall_of(std::vector{whole, partial}), "2 jobs rejected, 1 job failed (1 of 2 seeds)");
  EXPECT_EQ(shortfall_of(std::vector{whole, whole, VariantOutcome()}), "failed (1 of 3 seeds)");
}

TEST(SlurmArrays, KeepWithinBothLimits) {
  EXPECT_EQ(largest_array("MaxArraySize            = 40\nSchedulerParameters     = (null)\n"), 40);
  EXPECT_EQ(largest_array("MaxArraySize = 40\nSchedulerParameters = bf_continue,max_array_tasks=7,defer\n"), 7);
  EXPECT_EQ(largest_array("MaxArraySize = 40\nSchedulerParameters = Max_Array_Tasks=90\n"), 40);
  EXPECT_EQ(largest_array(""), 1001);
}

}  // namespace
}  // namespace gputwin::study
