#include <fmt/format.h>

#include <csignal>
#include <set>

#include "base/io/files.hpp"
#include "base/io/table.hpp"
#include "base/process/command.hpp"
#include "study/sweep/comparison.hpp"
#include "study/sweep/matrix.hpp"
#include "tests/study/sweep/background.hpp"
#include "tests/support/support.hpp"

namespace gputwin::study {
namespace {
namespace fs = std::filesystem;

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> labels_of(const Axis& axis) {
  std::vector<std::string> labels;
  labels.reserve(axis.levels.size());
  for (const Level& level : axis.levels) labels.push_back(level.label);
  return labels;
}

TEST(Axis, SplitsOnlyAtCommasOutsideBracketsAndQuotes) {
  EXPECT_THAT(labels_of(parse_axis(R"(k=[18, 14], {"a": 1, "b": [2,3]},"x,\"y",H100)")),
              ElementsAre("[18, 14]", R"({"a": 1, "b": [2,3]})", R"("x,\"y")", "H100"));
  EXPECT_THAT(labels_of(parse_axis("k=0,2..4,../a.json")), ElementsAre("0", "2", "3", "4", "../a.json"));
  for (const auto& [text, mend] : {std::pair("k", "KEY=A,B"),
                                   {"=1", "key is missing"},
                                   {"k=1,", "stray comma"},
                                   {"k=1,1", "twice"},
                                   {"k=[1", "not closed"},
                                   {"k=1..999999", "at most"}}) {
    EXPECT_THAT(refusal_of([axis = text] { parse_axis(axis); }), HasSubstr(mend));
  }
}

TEST(Matrix, GivesEachVariantASafeFolderOfItsOwn) {
  Matrix matrix;
  matrix.set_axis(parse_axis(fmt::format("-../x=../../etc,a/b,a b,A b,$(x);,{0}1,{0}2", std::string(500, 'n'))));
  std::set<std::string> folders;
  for (const Variant& variant : matrix.variants()) {
    EXPECT_THAT(variant.folder, testing::MatchesRegex("[A-Za-z0-9_][-A-Za-z0-9_=.]{9,110}"));
    folders.insert(lower_case(variant.folder));
  }
  EXPECT_EQ(folders.size(), 7);
}

TEST(Matrix, FileNamesAxesExcludesAndFindsFilesBesideItself) {
  const Scratch scratch;
  const std::string base = scratch.write("sub/base.json", "{}");
  const auto load = [&](std::string_view keys) {
    return load_matrix(scratch.write("sub/m.json", fmt::format(R"({{"scenario": "base.json", {}}})", keys)));
  };
  const auto variants = load(R"("seeds": [7, 9], "set": {"name": "4"}, "exclude": {"size": "big", "b": 2},
      "vary": {"size": {"small": {"a": 1, "cluster": "base.json"}, "big": {}}, "b": [1, 2]})")
                            .variants();
  ASSERT_EQ(variants.size(), 6);
  EXPECT_THAT(variants[1].labels, ElementsAre("small", "1", "9"));
  EXPECT_THAT(variants[1].assignments, ElementsAre(R"(name="4")", "a=1", "cluster=\"" + base + '"', "b=1", "seed=9"));
  EXPECT_THAT(refusal_of([&] { load(R"("vary": {"b": []})"); }), HasSubstr("m.json: vary.b = []: list at least one"));
  EXPECT_THAT(refusal_of([&] { load(R"("vary": {"b": [1]}, "exclude": {"b": 3})"); }), HasSubstr("no variant has"));
  EXPECT_THAT(refusal_of([&] { load(R"("seeds": 2, "vary": {"seed": [1]})"); }), HasSubstr("also lists seeds"));
  EXPECT_THAT(load(R"("exclude": {"seed": 1}, "seeds": 3, "metrics": "mfu")").variants(), testing::SizeIs(2));
  EXPECT_THAT(refusal_of([&] { load(R"("seed": 3)"); }), HasSubstr("did you mean \"seeds\""));
}

TEST(Statistic, FollowsStudentsT) {
  // The 97.5% point of t with four degrees of freedom is 2.776, and the standard error here is the root of a half.
  const Statistic five = statistic_of(std::vector{1.0, 2.0, 3.0, 4.0, 5.0});
  EXPECT_DOUBLE_EQ(five.mean, 3);
  EXPECT_NEAR(five.margin.value_or(0), 2.776 * std::sqrt(0.5), 1e-3);
  EXPECT_EQ(statistic_of(std::vector{0.1, 0.1, 0.1}).margin, 0);
  EXPECT_EQ(statistic_of(std::vector{0.1}).margin, std::nullopt);
}

class SweepCommand : public testing::Test {
 protected:
  [[nodiscard]] std::vector<std::string> words(std::vector<std::string> options) const {
    options.insert(options.begin(), {"sweep", scenario, "--json", "--out", scratch.path("out")});
    return options;
  }

  /// Gives how many variants ran, were reused and failed, and then the exit status.
  std::vector<int> sweep(const std::vector<std::string>& options) {
    last = run_gputwin(words(options));
    const Field report = field_of(last.out);
    return {report["ran"].integer(0, 999), report["reused"].integer(0, 999), report["failed"].integer(0, 999),
            last.status};
  }

  [[nodiscard]] fs::path folder(std::size_t variant) const {
    return fs::path(scratch.path("out")) / field_of(last.out)["variants"].items().at(variant)["folder"].text();
  }

  Scratch scratch;
  std::string cluster = scratch.write("cluster.json", R"({"nodes": [{"gpu": "A100", "gpus": 4}]})");
  std::string scenario =
      scratch.write("job.json", R"({"cluster": "cluster.json", "training": {"model": "gpt2", "global_batch": 16}})");
  Outcome last;
};

TEST_F(SweepCommand, RunsOnlyWhatHasNotSucceededWithTheseInputs) {
  EXPECT_THAT(sweep({"--vary", "training.plan.tp=1,5,2"}), ElementsAre(2, 0, 1, 1));
  EXPECT_THAT(read_text_file(folder(1) / "log.txt"), HasSubstr("5 ranks cannot share"));
  EXPECT_EQ(Field::of_file(folder(1) / "status.json")["exit_status"].integer(0, 9), 2);
  EXPECT_EQ(read_text_file(folder(2) / "result.json"), run_gputwin({"run", folder(2) / "scenario.json", "--json"}).out);

  EXPECT_THAT(sweep({"--vary", "training.plan.tp=4,1,2"}), ElementsAre(1, 2, 0, 0));
  fs::resize_file(folder(1) / "result.json", 10);
  EXPECT_THAT(sweep({"--vary", "training.plan.tp=4,1,2"}), ElementsAre(1, 2, 0, 0));
  EXPECT_EQ(fs::file_size(folder(1) / "result.earlier-1.json"), 10);
  cluster = scratch.write("cluster.json", R"(/* The same. */ {"nodes": [{"gpus": 4, "gpu": "A100"}]})");
  EXPECT_THAT(sweep({"--vary", "training.plan.tp=4,1,2"}), ElementsAre(0, 3, 0, 0));
  cluster = scratch.write("cluster.json", R"({"nodes": [{"gpu": "H100", "gpus": 4}]})");
  EXPECT_THAT(sweep({"--vary", "training.plan.tp=4,1,2"}), ElementsAre(3, 0, 0, 0));

  EXPECT_THAT(sweep({"--vary", "training.plan.tp=4,1,2", "--set", "cluster.nodes.0.gpus=2"}), ElementsAre(2, 0, 1, 1));
  EXPECT_TRUE(fs::exists(folder(0) / "result.json"));
}

TEST_F(SweepCommand, AveragesOverSeedsAndKeepsTextAsText) {
  EXPECT_THAT(sweep({"--seeds", "3", "--vary", R"(name==1+1,"a,\"b")", "--set", "cluster.variability.spread=0.1",
                     "--metric", "critical_path.compute_s,step_tim"}),
              ElementsAre(6, 0, 0, 0));
  EXPECT_THAT(last.err, HasSubstr("did you mean \"step_time_s\""));
  std::vector<double> times;
  for (const std::size_t variant : {0, 1, 2}) {
    times.push_back(Field::of_file(folder(variant) / "result.json")["step_time_s"].number(0, 1e9));
  }
  const Table summary = Table::of_file(scratch.path("out/summary.csv"), {"name", "critical_path.compute_s"});
  ASSERT_EQ(summary.rows(), 2);
  EXPECT_EQ(summary.text(0, "name"), "'=1+1");
  EXPECT_EQ(summary.text(1, "name"), R"("a,\"b")");
  EXPECT_DOUBLE_EQ(summary.number(0, "step_time_s", 0, 1e9), (times[0] + times[1] + times[2]) / 3);
  EXPECT_EQ(summary.number(0, "step_time_s_ci95", 1e-9, 1e9), statistic_of(times).margin);
  EXPECT_EQ(Table::of_file(scratch.path("out/runs.csv"), {"seed", "folder"}).rows(), 6);
}

TEST_F(SweepCommand, LetsTheCommandLinePinAnAxisOfAMatrix) {
  scenario = scratch.write("matrix.json", R"({"scenario": "job.json", "vary": {"training.plan.tp": [1, 2]}})");
  EXPECT_EQ(sweep({"--set", "training.plan.tp=4"}), std::vector({1, 0, 0, 0}));
  EXPECT_EQ(Field::of_file(folder(0) / "scenario.json")["training"]["plan"]["tp"].integer(1, 8), 4);
}

TEST_F(SweepCommand, LosesNothingToAKill) {
  const std::vector<std::string> options{"--seeds", "12", "--jobs", "1"};
  const auto done = [&] {
    // NOLINTNEXTLINE(misc-const-correctness): it is changed below
    std::error_code missing;
    return std::ranges::count_if(fs::directory_iterator(scratch.path("out"), missing),
                                 [](const fs::path& path) { return VariantFolder(path).result().has_value(); });
  };
  {
    // NOLINTNEXTLINE(misc-const-correctness): it is changed below
    std::vector<std::string> command = words(options);
    command.insert(command.begin(), GPUTWIN_PROGRAM);
    const Background killed(command, scratch.path("log"));
    ASSERT_TRUE(eventually([&] { return done() >= 3; }));
  }
  const std::vector<int> counts = sweep(options);
  EXPECT_THAT(counts, ElementsAre(12 - counts[1], testing::Ge(3), 0, 0));
}

TEST_F(SweepCommand, ComparesEveryWorkload) {
  const auto table = [&](std::string_view example, const std::vector<std::string>& options) {
    std::vector<std::string> command{"sweep", source_path("scenarios") / example, "--out", scratch.path("out")};
    command.insert(command.end(), options.begin(), options.end());
    const Outcome outcome = run_gputwin(command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  };
  EXPECT_THAT(table("sweep/parallelism.json", {"--seeds", "2"}), HasSubstr("+-"));
  EXPECT_THAT(table("all-reduce.json", {"--vary", "collective.op=all_reduce,reduce"}), HasSubstr("points.0.time_s"));
  EXPECT_THAT(table("policies.json", {"--vary", "scheduler.policy=fifo,srtf", "--set", "jobs.generate.count=20"}),
              HasSubstr("mean_jct_s"));
}

TEST_F(SweepCommand, RefusesBadUseBeforeWritingAnything) {
  const auto refusal = [&](const std::vector<std::string>& options) {
    const Outcome outcome = run_gputwin(words(options));
    EXPECT_EQ(outcome.status, 2);
    return outcome.err;
  };
  EXPECT_THAT(refusal({}), HasSubstr("nothing varies"));
  EXPECT_THAT(refusal({"--vary", "training.plan.pt=1,2"}), HasSubstr("unknown key"));
  EXPECT_THAT(refusal({"--vary", "seed=1,2", "--seeds", "2"}), HasSubstr("varied twice"));
  EXPECT_THAT(refusal({"--vary", "a=1..1000", "--vary", "b=1..1000"}), HasSubstr("1000000 variants"));
  EXPECT_FALSE(fs::exists(scratch.path("out")));
  const std::string own = scratch.write("out/summary.csv", "mine");
  EXPECT_THAT(refusal({"--seeds", "2"}), HasSubstr("gputwin did not write"));
  EXPECT_EQ(read_text_file(own), "mine");
}

TEST_F(SweepCommand, KeepsOutASecondSweep) {
  const Matrix matrix{.axes = {seed_axis(1)}};
  const Sweep first(matrix, {.folder = scratch.path("out"), .resolve = [](const auto&) { return Scenario(); }});
  EXPECT_THAT(run_gputwin(words({"--seeds", "2"})).err, HasSubstr("another gputwin is writing"));
}

TEST_F(SweepCommand, MeasuresOnCpuRanks) {
  if (!fs::exists(fs::path(GPUTWIN_PROGRAM).replace_filename("gputwin-rank-cpu"))) GTEST_SKIP() << "no CPU back end";
  scenario = scratch.write("cpu.json", R"({"cluster": {"nodes": [{"gpu": "cpu"}]}, "training": {"precision": "fp32",
      "model": {"layers": 1, "hidden": 64, "heads": 2, "vocab": 128}, "sequence_length": 16, "global_batch": 2}})");
  const std::vector<std::string> options{"--vary", "training.micro_batch=1,2", "--real", "--backend", "cpu"};
  EXPECT_THAT(sweep(options), ElementsAre(2, 0, 0, 0)) << last.err;
  EXPECT_TRUE(fs::exists(folder(0) / "real/run.json"));
  EXPECT_THAT(sweep(options), ElementsAre(0, 2, 0, 0));
  const std::string measured = read_text_file(folder(0) / "result.json");
  const std::string summary = read_text_file(scratch.path("out/summary.csv"));
  const fs::path kept = folder(0);
  EXPECT_THAT(sweep({"--vary", "training.micro_batch=1,2"}), ElementsAre(2, 0, 0, 0));
  EXPECT_EQ(read_text_file(kept / "result.json"), measured);
  EXPECT_EQ(read_text_file(scratch.path("out/summary_real.csv")), summary);

  const auto with = [&](const std::string& assignment) {
    std::vector<std::string> more = options;
    more.insert(more.end(), {"--set", assignment});
    return more;
  };
  for (const char* unseen : {"cluster.nodes.0.host_power=90W", "training.framework=megatron-core", "version=1"})
    EXPECT_THAT(sweep(with(unseen)), ElementsAre(0, 2, 0, 0)) << unseen;
  EXPECT_THAT(sweep(with("training.global_batch=4")), ElementsAre(2, 0, 0, 0));
  EXPECT_NE(read_text_file(kept / "result.json"), measured);
  EXPECT_EQ(read_text_file(kept / "real.earlier-1/result.json"), measured);
}

}  // namespace
}  // namespace gputwin::study
