#include <fmt/format.h>

#include "hardware/catalogue/profile_format.hpp"
#include "tests/calibrate/samples.hpp"

namespace gputwin::calibrate {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;

class Calibrating : public testing::Test {
 protected:
  Scratch scratch;
  std::string profile = scratch.path("site.profile.json");
  std::string scenario =
      scratch.write("job.json", R"({"cluster": "site.json", "training": {"model": "gpt2", "global_batch": 16}})");

  Outcome import_site() {
    return run_gputwin({"calibrate", "import", sample("nccl-one-node.log"), sample("nccl-two-nodes.log"), "-o", profile,
                        "--cluster", scratch.path("site.json")});
  }
};

TEST_F(Calibrating, GoesFromLogsToAValidatedCluster) {
  const Outcome imported = import_site();
  ASSERT_EQ(imported.status, 0) << imported.err;
  EXPECT_THAT(imported.out, AllOf(HasSubstr("Fit error"), HasSubstr(R"(Assumed: nodes "h100")")));
  const Outcome run = run_gputwin({"run", scenario, "--out", scratch.path("out")});
  EXPECT_THAT(run.out, AllOf(HasSubstr("site.profile.json"), HasSubstr("the catalogue")));
  EXPECT_EQ(run_gputwin({"run", scratch.path("out/scenario.json"), "--json"}).out,
            read_text_file(scratch.path("out/result.json")));
  const Outcome checked =
      run_gputwin({"validate", scenario, sample("nccl-two-nodes.log"), "--json", "--tolerance", "0.1%"});
  EXPECT_EQ(checked.status, 0) << checked.out << checked.err;
  EXPECT_EQ(field_of(checked.out)["by_kind"].items().size(), 10);
}

TEST_F(Calibrating, FitsAStepTimeIntoTheSameProfile) {
  ASSERT_EQ(import_site().status, 0);
  const Outcome before = run_gputwin({"validate", scenario, "--step-time", "90ms", "--json"});
  EXPECT_EQ(before.status, 1);
  const Field figures = field_of(before.out);
  EXPECT_DOUBLE_EQ(figures["error"].number(-1, 9), figures["predicted"].number(0, 9) / 0.09 - 1);
  const Outcome fitted = run_gputwin({"calibrate", "fit", scenario, "--step-time", "90ms", "-o", profile});
  ASSERT_EQ(fitted.status, 0) << fitted.err;
  EXPECT_EQ(run_gputwin({"validate", scenario, "--step-time", "90ms", "--tolerance", "1%"}).status, 0);
  EXPECT_EQ(read_profile(Field::of_file(profile)).measurements.size(), 3);
}

TEST_F(Calibrating, NamesTheRankThatDiffers) {
  ASSERT_EQ(import_site().status, 0);
  const std::string slow = R"(cluster.variability.slowdowns={"all": [1, 1, 1, 1, 1, 3, 1, 1]})";
  ASSERT_EQ(run_gputwin({"run", scenario, "--set", slow, "--out", scratch.path("out")}).status, 0);
  const Json measured = Field::of_file(scratch.path("out/result.json")).json().set("measured", Json::object());
  static_cast<void>(scratch.write("out/result.json", measured.indented()));
  const Outcome checked = run_gputwin({"validate", scenario, scratch.path("out")});
  EXPECT_EQ(checked.status, 1);
  EXPECT_THAT(checked.out, AllOf(HasSubstr("backward"), HasSubstr("the kernels of h100-1:1")));
}

TEST_F(Calibrating, ReplacesNoOtherFile) {
  const std::string before = read_text_file(scenario);
  const Outcome refused = run_gputwin({"calibrate", "import", sample("nccl-one-node.log"), "-o", scenario});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("no profile"));
  EXPECT_EQ(run_gputwin({"calibrate", "import", sample("gpu-list.txt"), "--cluster", scenario}).status, 2);
  EXPECT_EQ(read_text_file(scenario), before);
}

TEST_F(Calibrating, KeepsAClusterThatWasMendedByHand) {
  ASSERT_EQ(import_site().status, 0);
  EXPECT_EQ(import_site().err, "");
  const std::string mended = read_text_file(scratch.path("site.json")) + "// Mended for ";
  for (const std::string copy : {"site.earlier-1.json", "site.earlier-2.json"}) {
    write_file(scratch.path("site.json"), mended + copy);
    EXPECT_THAT(import_site().err, HasSubstr(copy));
    EXPECT_EQ(read_text_file(scratch.path(copy)), mended + copy);
  }
}

TEST_F(Calibrating, LeavesOutARatingThatTheMeasurementBeats) {
  const auto import_at = [&](const std::string& rating) {
    fs::remove(profile);
    return run_gputwin({"calibrate", "import", sample("nccl-two-nodes.log"), "--nic-bandwidth", rating, "-o", profile});
  };
  EXPECT_THAT(import_at("50Gb/s").out, HasSubstr("bits or bytes"));
  EXPECT_EQ(read_profile(Field::of_file(profile)).measurements.at(0).nic_bandwidth, std::nullopt);
  EXPECT_THAT(import_at("50GB/s").out, testing::Not(HasSubstr("bits or bytes")));
}

TEST_F(Calibrating, FindsProfilesListedOnTheCommandLineInTheWorkingFolder) {
  ASSERT_EQ(import_site().status, 0);
  const Outcome run = run_program(
      {GPUTWIN_PROGRAM, "run", "all-reduce", "--set", R"(cluster.calibration=["site.profile.json"])"}, scratch.path());
  EXPECT_THAT(run.out, HasSubstr("site.profile.json")) << run.err;
}

TEST_F(Calibrating, ComparesWithProfilerTraces) {
  const fs::path trace = shared_path("data/fabric/kineto/ddp_2xa100_rank0_metadata.json.gz");
  if (!fs::exists(trace)) GTEST_SKIP() << "needs the public data in " << trace;
  const Outcome checked = run_gputwin(
      {"validate", scenario, trace, "--json", "--set", R"(cluster={"nodes": [{"gpu": "A100", "gpus": 2}]})"});
  const Field figures = field_of(checked.out);
  EXPECT_NEAR(figures["measured"].number(0, 1), 0.2223, 0.002);
  double parts = 0;
  for (const Field& kind : figures["by_kind"].items()) parts += kind["measured"].number(0, 1);
  EXPECT_NEAR(parts, figures["measured"].number(0, 1), 1e-6);
  EXPECT_EQ(figures["by_rank"].items().size(), 1);
}

TEST_F(Calibrating, MeasuresTwoCoresAndValidatesARealRun) {
  if (!fs::exists(fs::path(GPUTWIN_PROGRAM).replace_filename("gputwin-rank-cpu"))) GTEST_SKIP() << "no CPU back end";
  const std::string cluster = scratch.write("site.json", R"({"nodes": [{"gpu": "cpu", "gpus": 2}]})");
  const Outcome measured =
      run_gputwin({"calibrate", "measure", "--backend", "cpu", "--quick", "--cluster", cluster, "-o", profile});
  ASSERT_EQ(measured.status, 0) << measured.err;
  const Profile read = read_profile(Field::of_file(profile));
  for (const auto& [kind, count] : {std::pair{MeasurementKind::gemm, 2},
                                    {MeasurementKind::launch, 2},
                                    {MeasurementKind::peer_copy, 1},
                                    {MeasurementKind::collective, 4},
                                    {MeasurementKind::overlap, 1}}) {
    EXPECT_EQ(std::ranges::count(read.measurements, kind, &Measurement::kind), count) << name_of(kind);
  }
  EXPECT_TRUE(read.gpus.at(0).peaks[0].positive());
  EXPECT_FALSE(fs::exists(profile + ".measuring"));
  const std::string job = scratch.write(
      "tiny.json", R"({"cluster": {"nodes": [{"gpu": "cpu", "gpus": 2}], "calibration": "site.profile.json",
      "variability": {"file": "site.profile.slowdowns.csv"}}, "training": {"global_batch": 2, "precision": "fp32", "class": "compute",
      "model": {"layers": 1, "hidden": 64, "heads": 2, "vocab": 128, "context": 32}}})");
  ASSERT_EQ(run_gputwin({"real", job, "--backend", "cpu", "--out", scratch.path("out")}).status, 0);
  const Outcome checked = run_gputwin({"validate", job, scratch.path("out"), "--json"});
  EXPECT_EQ(field_of(checked.out)["by_rank"].items().size(), 2);
  EXPECT_EQ(checked.err, "");
}

}  // namespace
}  // namespace gputwin::calibrate
