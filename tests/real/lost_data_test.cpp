#include <fmt/format.h>

#include <csignal>

#include "tests/real/real_support.hpp"
#include "tests/support/in_a_folder.hpp"

namespace gputwin::real {
namespace {
namespace fs = std::filesystem;

using testing::HasSubstr;

std::string one_job(const std::string& command) {
  return fmt::format(R"({{"cluster": {{"nodes": [{{"gpu": "cpu"}}]}}, "assumed": ["the job is short"],
                          "jobs": [{{"id": "a", "duration": 1, "command": {}}}]}})",
                     Json(command).compact());
}

class RealFolders : public OnCpus {
 protected:
  [[nodiscard]] std::string text_of(const std::string& name) const { return bytes_of(scratch.path(name)); }

  /// Returns once the job has saved its state.
  [[nodiscard]] std::unique_ptr<ProcessTree> begin_long_job() const {
    auto process =
        std::make_unique<ProcessTree>(in_background(one_job(R"(echo saved > "$GPUTWIN_JOB_DIR/state"; sleep 600)")));
    EXPECT_TRUE(eventually([&] { return !text_of("out/jobs/0/state").empty() || process->ending(); }));
    return process;
  }
};

TEST_F(RealFolders, AreNotReplacedByASimulation) {
  ASSERT_EQ(run(one_job("true")).status, 0);
  const auto before = snapshot_of(scratch.path("out"));
  const Outcome outcome = run_gputwin({"run", scratch.path("scenario.json"), "--out", scratch.path("out")});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("holds a measurement"));
  EXPECT_EQ(snapshot_of(scratch.path("out")), before);
  EXPECT_EQ(output("result.json")["assumed"].json().compact(), R"(["the job is short"])");
}

TEST_F(RealFolders, GiveWayToASimulationIfNothingRan) {
  ASSERT_EQ(run(tiny_training, {"--set", "cluster.nodes.0.gpu=H100"}).status, 2);
  EXPECT_EQ(run_gputwin({"run", scratch.path("scenario.json"), "--out", scratch.path("out")}).status, 0);
  EXPECT_FALSE(fs::exists(scratch.path("out/run.json")));
}

TEST_F(RealFolders, KeepWhatTheJobsOfEveryEarlierRunWrote) {
  const auto interrupted = begin_long_job();
  interrupted->signal(SIGINT);
  ASSERT_TRUE(interrupted->wait(Seconds(120)));
  const std::string fresh = R"(test ! -e "$GPUTWIN_JOB_DIR/state" && echo )";
  ASSERT_EQ(run(one_job(fresh + "second")).status, 0);
  ASSERT_EQ(run(one_job(fresh + "third")).status, 0);
  ASSERT_EQ(run(tiny_training, {"--set", "cluster.nodes.0.gpus=1"}).status, 0);
  EXPECT_EQ(text_of("out/earlier-run-1/jobs/0/state"), "saved\n");
  EXPECT_THAT(text_of("out/earlier-run-1/scenario.json"), HasSubstr("sleep 600"));
  EXPECT_EQ(text_of("out/earlier-run-2/jobs/0/log.txt"), "second\n");
  EXPECT_EQ(text_of("out/earlier-run-3/jobs/0/log.txt"), "third\n");
  EXPECT_FALSE(fs::exists(scratch.path("out/jobs.csv")));
}

TEST_F(RealFolders, KeepWhatAJobWritesUnderTheNameOfAnOutput) {
  ASSERT_EQ(run(one_job("echo accuracy > out/result.json")).status, 0);
  EXPECT_EQ(text_of("out/result.earlier-1.json"), "accuracy\n");
  EXPECT_TRUE(output("result.json").has("measured"));
}

TEST_F(RealFolders, RefuseTheUsersFilesBeforeAnythingChanges) {
  static_cast<void>(scratch.write("scenario.json", one_job("true")));
  for (const std::string name : {"out/run.json", "out/report.html", "out/jobs.csv", "out/jobs/a", "count"}) {
    static_cast<void>(scratch.write(name, "mine"));
    const auto before = snapshot_of(scratch.path());
    EXPECT_THAT(run(one_job("true"), {"--progress", scratch.path("count")}).err, HasSubstr("would replace this"));
    EXPECT_EQ(snapshot_of(scratch.path()), before) << name;
    fs::remove_all(scratch.path("out"));
  }
}

TEST_F(RealFolders, TakeOneRunAtATime) {
  const auto first = begin_long_job();
  const auto before = snapshot_of(scratch.path("out"));
  const Outcome second = run(one_job("true"));
  EXPECT_EQ(second.status, 2);
  EXPECT_THAT(second.err, HasSubstr("another gputwin is writing there"));
  EXPECT_EQ(snapshot_of(scratch.path("out")), before);
  first->signal(SIGKILL);
  ASSERT_TRUE(first->wait(Seconds(120)));
  EXPECT_EQ(run(one_job("true")).status, 0);
}

/// The job's processes ignore SIGTERM, and one has left its session and its parent.
TEST_F(RealFolders, LoseEveryProcessOfAJobWhenTheRunIsKilled) {
  const std::string mark = scratch.write("mark", "");
  const auto followers = [&] { return processes_naming(std::string("-f\0", 3) + mark).size(); };
  Command command =
      in_background(one_job(fmt::format("trap '' TERM; (setsid tail -f '{0}' &); tail -f '{0}' | cat", mark)));
  // The shell outlives the run, so that this test's own ProcessTree has no part in ending the job.
  command.words.insert(command.words.begin(), {"sh", "-c", R"("$@" & echo $! > "$0"; sleep 600)", scratch.path("pid")});
  const ProcessTree shell(command);
  ASSERT_TRUE(eventually([&] { return followers() == 2 && !text_of("pid").empty(); }));
  kill(std::stoi(text_of("pid")), SIGKILL);
  EXPECT_TRUE(eventually([&] { return followers() == 0; }));
}

}  // namespace
}  // namespace gputwin::real
