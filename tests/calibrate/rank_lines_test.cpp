// People cut the Rank lines of a log in many ways, and the run keeps its shape under all of them.

#include "tests/calibrate/site_files.hpp"

namespace gputwin::calibrate {
namespace {

using testing::IsEmpty;
using Kept = std::function<bool(int)>;

Findings read(const std::string& log, const ImportHints& hints = {}) {
  const Scratch scratch;
  return import_file(scratch.write("run.log", log), hints);
}

std::pair<int, std::optional<int>> shape_of(const Findings& findings, std::size_t run = 0) {
  return {findings.measurements.at(run).ranks, findings.measurements.at(run).nodes};
}

std::pair<int, std::optional<int>> shape_of(const MadeUpRun& run) { return {run.ranks(), run.nodes}; }

std::map<std::string, Kept> cuts_that_keep_the_end(const MadeUpRun& run) {
  const int last = run.ranks() - 1;
  return {{"the last", [=](int rank) { return rank == last; }},
          {"the first and the last", [=](int rank) { return rank == 0 || rank == last; }},
          {"the last three", [=](int rank) { return rank > last - 3; }},
          {"the first node and the last line", [=](int rank) { return rank < run.per_node || rank == last; }},
          {"the last of each node", [=](int rank) { return (rank + 1) % run.per_node == 0; }}};
}

std::vector<MadeUpRun> runs_of(const std::string& program) {
  return {{program, 2, 8}, {program, 3, 4}, {program, 6, 4}, {program, 32, 4}, {program, 64, 8}, {program, 5, 2}};
}

TEST(RankLines, ThatKeepTheEndGiveTheWholeRun) {
  for (const char* program : {"all_reduce", "all_gather", "broadcast"}) {
    for (const MadeUpRun& run : runs_of(program)) {
      for (const auto& [cut, kept] : cuts_that_keep_the_end(run)) {
        SCOPED_TRACE(fmt::format("{} on {} x {}, {}", program, run.nodes, run.per_node, cut));
        EXPECT_EQ(shape_of(read(run.log(kept), {.nodes = run.nodes})), shape_of(run));
        const Findings alone = read(run.log(kept));
        EXPECT_TRUE(shape_of(alone) == shape_of(run) || !alone.assumed.empty());
        if (run.per_node >= 4) {
          EXPECT_EQ(shape_of(alone), shape_of(run));
        }
      }
    }
  }
}

TEST(RankLines, OfTheOnlyLogAreCutIfMoreNodesAreStated) {
  const MadeUpRun run{"broadcast", 4, 8};
  const std::string first_node = run.log([](int rank) { return rank < 8; });
  EXPECT_EQ(shape_of(read(first_node, {.nodes = 4})), shape_of(run));
  EXPECT_THAT(refusal_of([&] { read(run.log([](int rank) { return rank == 0; }), {.nodes = 4}); }),
              testing::HasSubstr("--ranks"));
  const Scratch scratch;
  const auto both = saved({{"a.log", first_node}, {"b.log", run.log([](int rank) { return rank == 31; })}}, scratch);
  EXPECT_EQ(shape_of(import_files(both, {.nodes = 4}).files.at(0)), shape_of({"broadcast", 1, 8}));
}

TEST(RankLines, OfAGraceSuperchipAreOfNodesOfFour) {
  const MadeUpRun run{"all_reduce", 4, 4};
  const Cluster cluster = drafted({{"a.log", "# Rank 0 Pid 7 on n0 device 0 [0x10] NVIDIA GB200\n" + run.table()}});
  EXPECT_EQ(std::pair(cluster.groups.at(0).count, cluster.gpu_count()), std::pair(4, 16));
}

TEST(RankLines, ThatKeepTheStartLeaveTheCountToTheTable) {
  for (const char* program : {"all_reduce", "all_gather"}) {
    for (const MadeUpRun& run : runs_of(program)) {
      for (const int lines : {0, 1, 2, run.per_node, run.per_node + 1}) {
        SCOPED_TRACE(fmt::format("{} on {} x {}, {} lines", program, run.nodes, run.per_node, lines));
        const std::string log = run.log([&](int rank) { return rank < lines; });
        EXPECT_EQ(shape_of(read(log, {.nodes = run.nodes})), shape_of(run));
        const Findings alone = read(log);
        EXPECT_EQ(alone.measurements.at(0).ranks, run.ranks());
        EXPECT_TRUE(shape_of(alone) == shape_of(run) || (!shape_of(alone).second && !alone.assumed.empty()));
      }
    }
  }
}

TEST(RankLines, OfEachNodesFirstRankShowTheNodes) {
  for (const char* program : {"all_reduce", "broadcast"}) {
    const MadeUpRun run{program, 4, 8};
    EXPECT_EQ(shape_of(read(run.log([](int rank) { return rank % 8 == 0; }))), shape_of(run));
  }
}

TEST(RankLines, MayGoRoundTheNodes) {
  const MadeUpRun run{.nodes = 3, .per_node = 4, .round_robin = true};
  EXPECT_EQ(shape_of(read(run.log([](int rank) { return rank < 5; }))), shape_of(run));
}

TEST(RankLines, WinOverAnOptionThatIsMeantForAnotherLog) {
  const MadeUpRun run{.nodes = 4};
  for (const Kept& kept : {Kept([](int rank) { return rank == 31; }), Kept([](int rank) { return rank >= 0; })}) {
    const Findings findings = read(run.log(kept), {.ranks = 16, .nodes = 2});
    EXPECT_EQ(shape_of(findings), shape_of(run));
    EXPECT_THAT(findings.assumed, IsEmpty());
  }
}

TEST(RankLines, ThatNoTableConfirmsAreAGuessUntilTheUserSays) {
  const MadeUpRun run{"broadcast", 4, 8};
  const std::string head = run.log([](int rank) { return rank < 11; });
  EXPECT_THAT(read(head).assumed, mentions("--ranks"));
  const Findings stated = read(head, {.ranks = 32});
  EXPECT_EQ(shape_of(stated), shape_of(run));
  EXPECT_THAT(stated.assumed, IsEmpty());
  std::string dotted = run.log([](int rank) { return rank < 8; });
  dotted.insert(dotted.find("# size"), "# ...\n");
  EXPECT_EQ(shape_of(read(dotted, {.nodes = 4})), shape_of(run));
}

TEST(RankLines, OfTheFirstTableServeThoseBelowIt) {
  const MadeUpRun run{.nodes = 2};
  const Findings findings = read(run.log() + MadeUpRun{"broadcast", 2}.table() + MadeUpRun{"all_gather", 4}.table());
  EXPECT_EQ(shape_of(findings, 1), shape_of(run));
  EXPECT_EQ(findings.measurements.at(2).ranks, 32);
}

TEST(RankLines, OfOneGpuTimeNoLink) {
  for (const char* program : {"all_reduce", "all_gather", "broadcast"}) {
    const Findings findings = read(MadeUpRun{program, 1, 1}.log());
    EXPECT_THAT(findings.measurements, IsEmpty());
    EXPECT_EQ(findings.nodes.size(), 1);
  }
}

TEST(NcclExcerpts, NeedNoHeader) {
  const MadeUpRun run{.nodes = 2};
  const Measurement whole = read(run.log()).measurements.at(0);
  const Measurement rows = read(run.rows(), {.nodes = 2}).measurements.at(0);
  EXPECT_EQ(std::tuple(rows.op, rows.ranks, rows.nodes), std::tuple(whole.op, whole.ranks, whole.nodes));
  EXPECT_TRUE(std::ranges::equal(rows.samples, whole.samples, {}, &Sample::time, &Sample::time));
}

TEST(NcclExcerpts, GiveAClusterThatHoldsTheirRun) {
  const MadeUpRun run{.nodes = 32, .per_node = 4};
  for (const auto& [cut, kept] : cuts_that_keep_the_end(run)) {
    const Cluster cluster = drafted({{"run.log", run.log(kept)}});
    ASSERT_EQ(cluster.groups.size(), 1) << cut;
    EXPECT_EQ(std::pair(cluster.groups[0].count, cluster.groups[0].gpus()), std::pair(32, 4)) << cut;
  }
  const Cluster listed = drafted({{"run.log", run.table()}, {"gpus.txt", gpu_list("NVIDIA A100-SXM4-40GB", 4)}});
  EXPECT_EQ(listed.nodes.size(), 32);
  const Cluster guessed = drafted({{"run.log", run.table()}}, {.gpu = "A100"});
  EXPECT_EQ(guessed.gpu_count(), 128);
  EXPECT_THAT(assumptions_of(guessed), mentions("taken to have 8 GPUs"));
}

}  // namespace
}  // namespace gputwin::calibrate
