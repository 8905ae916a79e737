#include "base/io/table.hpp"
#include "tests/support/in_a_folder.hpp"

namespace gputwin {
namespace {
namespace fs = std::filesystem;

using testing::HasSubstr;

class SweepFolders : public InAFolder {
 protected:
  /// Each length is another input of the one variant.
  [[nodiscard]] Outcome sweep(int length) const {
    return gputwin(
        {"sweep", "queue.json", "--seeds", "1", "--set", "jobs.0.duration=" + std::to_string(length), "--out", "out"});
  }

  [[nodiscard]] std::string variant() const {
    return "out/" + std::string(Table::of_file(scratch.path("out/runs.csv"), {"folder"}).text(0, "folder")) + '/';
  }
};

TEST_F(SweepFolders, AVariantFailsRatherThanReplaceAnEditedFile) {
  ASSERT_EQ(sweep(1).status, 0);
  for (const char* name : {"scenario.json", "result.json"}) {
    const std::string own = read(variant() + name);
    write(variant() + name, own + "// a note");
    const auto before = snapshot_of(scratch.path(variant()));
    const Outcome outcome = sweep(2);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("someone has edited"));
    EXPECT_EQ(snapshot_of(scratch.path(variant())), before);
    write(variant() + name, own);
  }
  EXPECT_EQ(sweep(2).status, 0);
}

TEST_F(SweepFolders, AVariantKeepsAMeasurementThatWasMadeInIt) {
  ASSERT_EQ(sweep(1).status, 0);
  const std::string measured = json(variant() + "result.json").set("measured", Json::object()).indented();
  write(variant() + "result.json", measured);
  EXPECT_THAT(sweep(2).err, HasSubstr("holds a measurement"));
  EXPECT_EQ(read(variant() + "result.json"), measured);
}

TEST_F(SweepFolders, AVariantWithoutAManifestRunsAgain) {
  ASSERT_EQ(sweep(1).status, 0);
  ASSERT_TRUE(fs::remove(scratch.path(variant() + ".gputwin-files.json")));
  EXPECT_THAT(sweep(2).err, HasSubstr("1 ran"));
  EXPECT_FALSE(has(variant() + "scenario.earlier-1.json"));
}

TEST_F(SweepFolders, AnotherRunInAVariantIsNotTakenForIts) {
  ASSERT_EQ(sweep(1).status, 0);
  const std::string own = read(variant() + "result.json");
  expect_success({"run", "step.json", "--out", variant()});
  EXPECT_THAT(sweep(1).err, HasSubstr("1 ran"));
  EXPECT_EQ(read(variant() + "result.json"), own);
  EXPECT_FALSE(has(variant() + "timeline.json"));
}

TEST_F(SweepFolders, JobsAreNotMeasuredAgainForADefaultThatIsSpeltOut) {
  if (!fs::exists(fs::path(GPUTWIN_PROGRAM).replace_filename("gputwin-rank-cpu"))) GTEST_SKIP() << "no CPU back end";
  write("cpu.json", R"({"cluster": {"nodes": [{"gpu": "cpu"}]}, "jobs": [{"duration": 1, "command": "exit 0"}]})");
  std::vector<std::string> words{"sweep", "cpu.json", "--seeds", "1", "--real", "--backend", "cpu", "--out", "out"};
  EXPECT_THAT(gputwin(words).err, HasSubstr("1 ran"));
  words.insert(words.end(), {"--set", "scheduler.start_cost=0s"});
  EXPECT_THAT(gputwin(words).err, HasSubstr("1 done before"));
}

TEST_F(SweepFolders, TheUsersSlurmFolderIsLeftAlone) {
  write("out/slurm/tasks.json", "[]");
  write("out/slurm/array.sh", "#!/bin/sh\n");
  expect_refusal({"sweep", "queue.json", "--seeds", "1", "--slurm", "--out", "out"}, "slurm/array.sh");
  EXPECT_EQ(sweep(1).status, 0);
  EXPECT_EQ(read("out/slurm/tasks.json"), "[]");
}

}  // namespace
}  // namespace gputwin
