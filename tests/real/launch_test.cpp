#include <fmt/format.h>

#include <csignal>

#include "base/io/environment.hpp"
#include "base/text.hpp"
#include "real/session/messages.hpp"
#include "real/survey/survey.hpp"
#include "tests/real/real_support.hpp"

namespace gputwin::real {
namespace {
namespace fs = std::filesystem;

using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(OnCpus, KernelsGiveTheRightNumbers) {
  const Outcome outcome = run_program({built("gputwin-rank-cpu"), "self-test"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("14 kernels give the right numbers"));
}

TEST_F(OnCpus, LeavesWhatIsNeededToRepeatTheRun) {
  const Outcome outcome = run(tiny_training, {"--repeats", "3", "--json"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, read_text_file(scratch.path("out/result.json")));
  const Field result = output("result.json");
  std::vector<double> steps;
  for (const Field& time : result["measured"]["steps"]["times_s"].items()) steps.push_back(number_at(time));
  std::ranges::sort(steps);
  ASSERT_EQ(steps.size(), 3);
  EXPECT_EQ(number_at(result["step_time_s"]), steps[1]);
  EXPECT_GT(number_at(result["measured"]["checked_transfers"]), 0);
  EXPECT_FALSE(result.has("energy_j"));
  for (const Field& rank : result["measured"]["ranks"].items()) {
    EXPECT_NEAR(number_at(rank["compute_s"]) + number_at(rank["communication_s"]) + number_at(rank["waiting_s"]),
                steps[1], 1e-9);
  }
  const Field account = output("run.json");
  EXPECT_EQ(number_at(account["exit_status"]), 0);
  EXPECT_EQ(account["command"].items().back().text(), "--json");
  EXPECT_THAT(account["devices"].items().at(1)["software"]["openblas"].text(), HasSubstr("OpenBLAS"));
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch.path("out")), {}), 6);
  EXPECT_EQ(run_gputwin({"run", scratch.path("out/scenario.json"), "--json"}).out,
            run_gputwin({"run", scratch.path("scenario.json"), "--json"}).out);
}

TEST_F(OnCpus, RanksGetTheKernelsThatTheirNamesAskFor) {
#ifndef __x86_64__
  GTEST_SKIP() << "needs x86-64, whose kernels it names";
#endif
  const Outcome outcome =
      run(tiny_training,
          {"--repeats", "1", "--set",
           R"(cluster.nodes.0.gpu=[{"base": "cpu", "name": "a-nehalem"}, {"base": "cpu", "name": "b-prescott"}])"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const std::vector<Field> devices = output("run.json")["devices"].items();
  EXPECT_EQ(devices.at(0)["software"]["openblas_core"].text(), "Nehalem");
  EXPECT_EQ(devices.at(1)["software"]["openblas_core"].text(), "Prescott");
}

class Collectives : public OnCpus, public testing::WithParamInterface<std::string_view> {};

TEST_P(Collectives, GiveCheckedResultsAmongThreeRanks) {
  const std::string scenario = fmt::format(
      R"({{"cluster": {{"nodes": [{{"gpu": "cpu", "gpus": 3}}]}}, "collective": {{"op": "{}", "bytes": [1, 1000, 1300004]}}}})",
      GetParam());
  const Outcome outcome = run(scenario, {"--warm-up", "0", "--repeats", "1"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(number_at(output("result.json")["measured"]["checked_transfers"]), 9);
  const Field point = output("result.json")["points"].items().at(2);
  const auto op = output("result.json")["op"].choice<CollectiveOp>();
  EXPECT_NEAR(number_at(point["bus_bytes_per_s"]) * number_at(point["time_s"]), 1300004 * bus_factor(op, 3), 12);
}

INSTANTIATE_TEST_SUITE_P(Ops, Collectives, testing::ValuesIn(collective_op_names),
                         [](const auto& op) { return std::string(op.param); });

TEST_F(OnCpus, RefusesWhatCannotRunBeforeAnyRankStarts) {
  const auto refusal = [this](const std::vector<std::string>& options, int status = 2) {
    const Outcome outcome = run(tiny_training, options);
    EXPECT_EQ(outcome.status, status);
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
    return outcome.err;
  };
  EXPECT_THAT(refusal({"--set", "training.model=llama-3.1-70b"}),
              HasSubstr("scenario.json: the plan does not fit: box-0:0 needs"));
  EXPECT_EQ(number_at(output("run.json")["exit_status"]), 2);
  EXPECT_THAT(refusal({"--set", "cluster.nodes.0.gpu=H100"}), HasSubstr("box-0:0 is the GPU H100"));
  EXPECT_THAT(refusal({"--set", "cluster.nodes.0.hosts=elsewhere"}), HasSubstr(R"("elsewhere", where no rank runs)"));
  EXPECT_THAT(refusal({"--set", "cluster.nodes.0.count=4096", "--set", "training.global_batch=8192"}, 3),
              HasSubstr("mpirun or srun"));
  EXPECT_THAT(refusal({"--timeout", "3 apples"}), HasSubstr("--timeout"));
  EXPECT_THAT(refusal({"--repeats", "0"}), HasSubstr("--repeats"));
  EXPECT_THAT(run_gputwin({"real", scratch.path("scenario.json"), "--out", scratch.path()}).err,
              HasSubstr("would replace this file"));
}

TEST_F(OnCpus, RefusesAReplayWithoutReadingItsTraces) {
  const Outcome outcome = run(tiny_training, {"--set", "training=null", "--set", R"(replay={"trace": "absent.json"})"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("a recorded run cannot be run again"));
}

TEST_F(OnCpus, RefusesAPlanBeyondTheMachinesOwnMemory) {
  const Outcome outcome =
      run(tiny_training, {"--set", R"(cluster.nodes=[{"gpu": {"base": "cpu", "memory": "900TiB"}}])", "--set",
                          "training.model=llama-3.1-405b", "--set", "training.sequence_length=16384"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("the work does not fit"));
}

/// A run that would go on for ever.
class Endless : public OnCpus {
 protected:
  /// Returns once steps are being taken.
  std::unique_ptr<ProcessTree> begin(const std::string& timeout) {
    auto process = std::make_unique<ProcessTree>(in_background(
        tiny_training, {"--repeats", "1000000000", "--progress", scratch.path("steps"), "--timeout", timeout}));
    EXPECT_TRUE(eventually([&] { return fs::exists(scratch.path("steps")) || process->ending(); }));
    return process;
  }

  void signal_second_rank(int number) const {
    const std::string session =
        scratch.path("out/.ranks/") + read_if_present(scratch.path("out/.ranks/current")).value_or("");
    const std::vector<int> found = processes_naming(session + std::string("\0"
                                                                          "1\0",
                                                                          3));
    ASSERT_EQ(found.size(), 1) << read_text_file(scratch.path("log"));
    kill(found.front(), number);
  }

  void expect_end(ProcessTree& process, int status, const std::string& message) const {
    EXPECT_EQ(process.wait(Seconds(120)).value_or(Ending{}).status, status);
    EXPECT_THAT(read_text_file(scratch.path("log")), HasSubstr(message));
    EXPECT_EQ(number_at(output("run.json")["exit_status"]), status);
    EXPECT_FALSE(fs::exists(scratch.path("out/result.json")));
    EXPECT_THAT(processes_naming(scratch.path("out")), IsEmpty());
  }
};

TEST_F(Endless, EndsWithTheNameOfARankThatDies) {
  const auto process = begin("10min");
  signal_second_rank(SIGKILL);
  expect_end(*process, 4, fmt::format("error: rank 1 (box-0:1 on {}) was killed by signal 9", host_name()));
}

TEST_F(Endless, EndsWithTheNameOfARankThatHangs) {
  const auto process = begin("5s");
  signal_second_rank(SIGSTOP);
  expect_end(*process, 4, fmt::format("rank 1 (box-0:1 on {}) has been suspended", host_name()));
}

TEST_F(Endless, LeavesNoProcessAfterCtrlC) {
  const auto process = begin("10min");
  process->signal(SIGINT);
  expect_end(*process, 130, "error: the run was interrupted");
}

TEST_F(Endless, KeepsAnEarlierResultUntilItHasItsOwn) {
  ASSERT_EQ(run(tiny_training).status, 0);
  const std::string earlier = read_text_file(scratch.path("out/result.json"));
  const auto process = begin("10min");
  process->signal(SIGINT);
  expect_end(*process, 130, "interrupted");
  EXPECT_EQ(read_text_file(scratch.path("out/earlier-result/result.json")), earlier);
  ASSERT_EQ(run(tiny_training).status, 0);
  EXPECT_FALSE(fs::exists(scratch.path("out/earlier-result")));
  EXPECT_THAT(read_text_file(scratch.path("out/report.html")), HasSubstr("Measured training step"));
}

TEST_F(OnCpus, AnInterruptedCalibrationShowsItsProgressAndKeepsWhatItHas) {
  const std::string profile = scratch.path("site.json");
  ProcessTree process(
      {.words = {GPUTWIN_PROGRAM, "calibrate", "measure", "--backend", "cpu", "--show-progress", "-o", profile},
       .log = scratch.path("log")});
  ASSERT_TRUE(eventually([&] {
    return contains(read_if_present(survey_file(profile + ".measuring", 0)).value_or(""), "time_s") || process.ending();
  }));
  process.signal(SIGINT);
  EXPECT_EQ(process.wait(Seconds(120)).value_or(Ending{}).status, 130);
  EXPECT_THAT(read_text_file(scratch.path("log")),
              testing::AllOf(HasSubstr("\r"), HasSubstr("what was measured so far")));
  EXPECT_FALSE(Field::of_file(profile)["measurements"].items().empty());
  EXPECT_FALSE(fs::exists(profile + ".measuring"));
}

TEST_F(Endless, LeavesNoProcessEvenIfItIsKilled) {
  const auto process = begin("10min");
  ASSERT_GE(processes_naming(scratch.path("out")).size(), 5);
  process->signal(SIGKILL);
  EXPECT_TRUE(eventually([&] { return processes_naming(scratch.path("out")).empty(); }));
}

bool machine_can_shape_links() {
  constexpr auto probe = R"(PATH=$PATH:/usr/sbin:/sbin
    [ $(id -u) = 0 ] || as_root="--user --map-root-user"
    unshare --net --uts $as_root sh -c 'ip link add name a type veth peer name b &&
      tc qdisc add dev a root tbf rate 1gbit burst 128kb latency 100ms')";
  return run_program({"sh", "-c", probe}, Environment()).status == 0;
}

TEST_F(OnCpus, RunsAcrossTwoHostsUnderMpirun) {
  if (!machine_can_shape_links()) GTEST_SKIP() << "needs network namespaces with veth and tbf";
  const Outcome outcome = run_program({source_path("scripts/shaped-link"), "1gbit", GPUTWIN_PROGRAM, "real",
                                       source_path("scenarios/real/cpu-two-hosts.json"), "--backend", "cpu", "--out",
                                       scratch.path("out"), "--repeats", "1", "--set", "collective.bytes=200kB",
                                       "--set", R"(cluster.nodes.0.hosts=["right", "left"])"});
  ASSERT_EQ(outcome.status, 0) << outcome.out;
  const Field first = output("run.json")["devices"].items().at(0);
  EXPECT_EQ(first["host"].text(), "left");
  EXPECT_EQ(first["gpu"].text(), "host-1:0");
  EXPECT_THAT(output("result.json")["warnings"].items(), IsEmpty());
}

TEST_F(OnCpus, TakesItsRankFromSlurmAndNamesThoseThatNeverCome) {
  const Outcome outcome = run_program(in_background(tiny_training, {"--timeout", "500ms"}).words,
                                      {{"SLURM_PROCID", "0"}, {"SLURM_STEP_NUM_TASKS", "2"}});
  EXPECT_EQ(outcome.status, 4);
  EXPECT_THAT(outcome.out, HasSubstr("rank 1 did not join"));
}

TEST(Cuda, WithoutAGpuNamesTheCpuBackend) {
  const Scratch scratch;
  const Outcome outcome =
      run_program({GPUTWIN_PROGRAM, "real", source_path("scenarios/real/one-gpu.json"), "--out", scratch.path()},
                  {{"CUDA_VISIBLE_DEVICES", ""}});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.out, HasSubstr("--backend cpu"));
  EXPECT_FALSE(fs::exists(scratch.path("result.json")));
}

/// A script plays the rank program, so this tests how GPU ranks are started and watched, and nothing of CUDA.
TEST(GpuRanks, StartWithoutMpiOnTheScenariosDevicesOnly) {
  const Scratch scratch;
  fs::copy(built("gputwin-real"), scratch.path());
  const std::string devices = encode(std::vector<DeviceInfo>(2, {.name = "NVIDIA H100 80GB HBM3"}));
  const std::string script = fmt::format(
      "#!/bin/sh\n[ $1 = devices ] && echo '{}' && exit\n[ $3 = 1 ] && kill -9 $$\nexec sleep 600\n", devices);
  fs::permissions(scratch.write("gputwin-rank-cuda", script), fs::perms::owner_all);
  const auto run_with = [&](const std::string& assignment) {
    return run_program({scratch.path("gputwin-real"), source_path("scenarios/real/one-gpu.json"), "--out",
                        scratch.path("out"), "--timeout", "20s", "--set", assignment});
  };
  const Outcome died = run_with("cluster.nodes.0.gpus=2");
  EXPECT_EQ(died.status, 4);
  EXPECT_EQ(died.out, fmt::format("error: rank 1 (box-0:1 on {}) was killed by signal 9 (Killed), while starting\n",
                                  host_name()));
  EXPECT_EQ(run_with("cluster.nodes.0.gpus=4").status, 3);
  const Outcome other = run_with("cluster.nodes.0.gpu=A100");
  EXPECT_EQ(other.status, 2);
  EXPECT_THAT(other.out, HasSubstr("the device is NVIDIA H100 80GB HBM3"));
}

TEST(Cuda, PassesTheGpuCheck) {
  if (!fs::exists(built("gputwin-rank-cuda"))) GTEST_SKIP() << "needs CUDA and NCCL";
  if (run_program({"nvidia-smi", "-L"}, Environment()).status != 0) GTEST_SKIP() << "needs a GPU";
  const Scratch scratch;
  const Outcome outcome =
      run_program({source_path("scripts/gpu-check"), scratch.path()}, {{"GPUTWIN_BUILD", built("")}});
  EXPECT_EQ(outcome.status, 0) << outcome.out;
}

TEST(Examples, ForHardwareCanAlsoBeSimulated) {
  for (const fs::path& file : fs::directory_iterator(source_path("scenarios/real"))) {
    if (file.extension() != ".json" || file.filename() == "two-cores.json") continue;
    const Outcome outcome = run_gputwin({"run", file});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
  }
}

}  // namespace
}  // namespace gputwin::real
