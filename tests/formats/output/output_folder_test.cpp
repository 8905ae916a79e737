#include "formats/output/output_folder.hpp"

#include <unistd.h>

#include <chrono>
#include <csignal>
#include <sstream>

#include "tests/support/in_a_folder.hpp"

namespace gputwin {
namespace {
namespace fs = std::filesystem;

using testing::HasSubstr;
using Words = std::vector<std::string>;

struct Writer {
  Words words;
  /// The command writes these.
  Words files;
};

std::vector<Writer> writers() {
  return {{{"run", "queue.json", "--out", "out"},
           {"scenario.json", "result.json", "timeline.json", "report.html", "jobs.csv"}},
          {{"plan", "step.json", "--effort", "0.01", "--out", "out"},
           {"scenario.json", "result.json", "timeline.json", "report.html", "plans.json"}},
          {{"validate", "step.json", "--step-time", "1s", "--tolerance", "100%", "--out", "out"},
           {"report.html", "validation.json"}},
          {{"sweep", "queue.json", "--seeds", "1", "--out", "out"}, {"summary.csv", "runs.csv", "report.html"}}};
}

class Folders : public InAFolder {
 protected:
  void copy_first_version(const std::string& workload) const {
    fs::copy(source_path("tests/data/formats/1/" + workload), scratch.path("out"));
    const auto result_time = fs::last_write_time(scratch.path("out/result.json"));
    fs::last_write_time(scratch.path("out/scenario.json"), result_time);
  }

  void make_measurement(const std::string& name) const {
    write(name, json("out/result.json").set("measured", Json::object({{"backend", "cpu"}})).indented());
  }
};

class EachWriter : public Folders, public testing::WithParamInterface<Writer> {};

TEST_P(EachWriter, ReplacesNoFileOfTheUsers) {
  for (const std::string& name : GetParam().files) {
    write("out/" + name, R"({"version": 1, "name": "mine"})");
    expect_refusal(GetParam().words, name + ": --out out would replace this file");
    fs::remove(scratch.path("out/" + name));
  }
}

TEST_P(EachWriter, ReplacesItsOwnFilesHoweverIndentedUntilTheyAreEdited) {
  expect_success(GetParam().words);
  write("out/notes.txt", "mine");
  for (const std::string& name : GetParam().files)
    write("out/" + name, name.ends_with(".json") ? json("out/" + name).compact() : "  " + read("out/" + name) + "\r\n");
  expect_success(GetParam().words);
  for (const std::string& name : GetParam().files) {
    const std::string own = read("out/" + name);
    write("out/" + name, name.ends_with(".json") ? json("out/" + name).set("name", "edited").indented() : own + "note");
    expect_refusal(GetParam().words, name);
    write("out/" + name, own);
  }
  EXPECT_EQ(read("out/notes.txt"), "mine");
}

TEST_P(EachWriter, KnowsItsFilesWithoutAManifest) {
  expect_success(GetParam().words);
  ASSERT_TRUE(fs::remove(scratch.path("out/.gputwin-files.json")));
  for (const fs::path& file : fs::directory_iterator(scratch.path("out"))) {
    if (std::ranges::count(GetParam().files, file.filename().string()) == 0) fs::remove_all(file);
  }
  expect_success(GetParam().words);
}

TEST_P(EachWriter, LeavesAMeasurementAlone) {
  copy_first_version("training");
  make_measurement("out/result.json");
  expect_refusal(GetParam().words, "this holds a measurement");
  fs::create_directory(scratch.path("out/earlier-result"));
  fs::rename(scratch.path("out/result.json"), scratch.path("out/earlier-result/result.json"));
  expect_refusal(GetParam().words, "this holds a measurement");
}

TEST_P(EachWriter, IsRefusedWhileAnotherWrites) {
  const OutputFolder first(scratch.path("out"), {});
  const Outcome second = gputwin(GetParam().words);
  EXPECT_EQ(second.status, 2);
  EXPECT_THAT(second.err, HasSubstr("another gputwin is writing there"));
}

INSTANTIATE_TEST_SUITE_P(Commands, EachWriter, testing::ValuesIn(writers()),
                         [](const auto& writer) { return writer.param.words.front(); });

TEST_F(Folders, OfTheFirstVersionAreReplaced) {
  for (const char* workload : {"training", "jobs", "collective"}) {
    copy_first_version(workload);
    expect_success({"run", "step.json", "--out", "out"});
    EXPECT_THAT(snapshot_of(scratch.path("out")),
                testing::ElementsAre(testing::Key(".gputwin-files.json"), testing::Key("report.html"),
                                     testing::Key("result.json"), testing::Key("scenario.json"),
                                     testing::Key("timeline.json")));
    fs::remove_all(scratch.path("out"));
  }
}

TEST_F(Folders, OfTheFirstVersionKeepAScenarioThatChangedAfterItsRun) {
  copy_first_version("jobs");
  const std::string edited = json("out/scenario.json").set("seed", 7).indented();
  write("out/scenario.json", edited);
  const auto result_time = fs::last_write_time(scratch.path("out/result.json"));
  fs::last_write_time(scratch.path("out/scenario.json"), result_time + std::chrono::seconds(1));
  expect_success({"run", "step.json", "--out", "out"});
  EXPECT_EQ(read("out/scenario.earlier-1.json"), edited);
}

TEST_F(Folders, KeepACopyOfAScenarioThatLiesAlone) {
  expect_success({"run", "step.json", "--out", "out"});
  write("other/scenario.json", read("out/scenario.json"));
  expect_refusal({"run", "queue.json", "--out", "other"}, "would replace this file");
}

TEST_F(Folders, RunTheirOwnScenarioAgainButNeverChangeIt) {
  expect_success({"run", "step.json", "--out", "out"});
  expect_success({"run", "out/scenario.json", "--out", "out"});
  expect_refusal({"run", "out/scenario.json", "--set", "seed=3", "--out", "out"}, "the command's own input");
  const std::string edited = json("out/scenario.json").set("seed", 7).compact();
  write("out/scenario.json", edited);
  expect_success({"run", "out/scenario.json", "--out", "out"});
  EXPECT_EQ(read("out/scenario.json"), edited);
  expect_refusal({"run", "step.json", "--out", "out"}, "someone has edited");
}

TEST_F(Folders, LoseStaleFilesOnlyIfTheyAreGputwins) {
  expect_success({"plan", "step.json", "--effort", "0.01", "--out", "out"});
  expect_success({"run", "queue.json", "--out", "out"});
  EXPECT_FALSE(has("out/plans.json"));
  const std::string annotated = read("out/jobs.csv") + "b,0\n";
  write("out/jobs.csv", annotated);
  expect_success({"run", "step.json", "--out", "out"});
  EXPECT_EQ(read("out/jobs.csv"), annotated);
}

TEST_F(Folders, HoldOneKindOfOutput) {
  expect_success({"run", "queue.json", "--out", "run"});
  expect_success({"sweep", "queue.json", "--seeds", "1", "--out", "sweep"});
  expect_refusal({"run", "queue.json", "--out", "sweep"}, "this holds a sweep");
  expect_refusal({"validate", "step.json", "--step-time", "1s", "--out", "run"}, "this holds a simulated run");
  const std::string result = read("run/result.json");
  expect_success({"sweep", "queue.json", "--seeds", "1", "--out", "run"});
  EXPECT_EQ(read("run/result.json"), result);
}

TEST_F(Folders, KeepCopiesOfGputwinsFilesThatTheUserPutThere) {
  expect_success({"plan", "step.json", "--effort", "0.01", "--out", "plan"});
  const std::vector<std::string> validate{"validate", "step.json", "--step-time", "1s", "--out", "check"};
  const std::vector<std::string> run{"run", "step.json", "--out", "run"};
  const auto use_both = [&] {
    EXPECT_THAT(gputwin(validate).err, testing::HasSubstr("Wrote"));
    expect_success(run);
  };
  use_both();
  write("check/scenario.json", read("plan/scenario.json"));
  write("run/earlier-result.json", read("plan/result.json"));
  write("run/plans.json", read("plan/plans.json"));
  use_both();
  EXPECT_TRUE(has("run/plans.json"));
  for (const char* manifest : {"check/.gputwin-files.json", "run/.gputwin-files.json"})
    ASSERT_TRUE(std::filesystem::remove(scratch.path(manifest)));
  use_both();
  EXPECT_TRUE(has("check/scenario.json"));
  EXPECT_TRUE(has("run/earlier-result.json"));
}

TEST_F(Folders, DoNotAdoptTheUsersScenarioByRunningIt) {
  expect_success({"plan", "step.json", "--effort", "0.01", "-o", "out/scenario.json"});
  for (int time = 0; time < 2; ++time) expect_success({"run", "out/scenario.json", "--out", "out"});
  expect_refusal({"run", "queue.json", "--out", "out"}, "gputwin did not write");
}

TEST_F(Folders, OfASimulationAreNoMeasurement) {
  expect_success({"run", "step.json", "--out", "out"});
  for (const char* given : {"out", "out/result.json"})
    expect_refusal({"validate", "step.json", given, "--out", "new/check"}, "a simulation, not a measurement");
}

TEST_F(Folders, OfOtherJobsAreNoMeasurementOfThese) {
  expect_success({"run", "queue.json", "--out", "out"});
  make_measurement("out/result.json");
  expect_success({"validate", "queue.json", "out"});
  expect_refusal({"validate", "queue.json", "out", "--set", "jobs.0.replicas=2"}, "different work");
}

TEST_F(Folders, KeepAFileThatAppearsDuringTheWork) {
  const OutputFolder folder(scratch.path("out"), {.names = {"report.html"}});
  write("out/report.html", "mine");
  std::ostringstream log;
  folder.replace({{"report.html", "ours"}}, log);
  EXPECT_EQ(read("out/report.html"), "ours");
  EXPECT_EQ(read("out/report.earlier-1.html"), "mine");
  EXPECT_THAT(log.str(), HasSubstr("report.earlier-1.html"));
}

TEST_F(Folders, StayOursIfAWriteIsCutShort) {
  std::ostringstream log;
  const OwnFiles files(scratch.path("out"));
  files.write({{"a.txt", "old"}}, log);
  files.write({{"a.txt", "new"}}, log);
  write("out/a.txt", "old");
  EXPECT_TRUE(files.owns("a.txt"));
  write("out/a.txt", "mine");
  EXPECT_TRUE(files.is_users("a.txt"));
}

TEST_F(Folders, AreFreeOnceTheirWriterIsKilled) {
  const auto hold_until = [&](int signal) {
    static_cast<void>(std::signal(SIGINT, SIG_DFL));
    const OutputFolder folder(scratch.path("new/out"), {});
    static_cast<void>(std::raise(signal));
    _exit(0);
  };
  EXPECT_EXIT(hold_until(SIGINT), testing::KilledBySignal(SIGINT), "");
  EXPECT_FALSE(has("new"));
  EXPECT_EXIT(hold_until(SIGKILL), testing::KilledBySignal(SIGKILL), "");
  expect_success({"run", "queue.json", "--out", "new/out"});
}

}  // namespace
}  // namespace gputwin
