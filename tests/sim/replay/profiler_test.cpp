#include "base/io/files.hpp"
#include "hardware/catalogue/catalogue.hpp"
#include "tests/sim/replay/recorded.hpp"

namespace gputwin::sim {
namespace {

using testing::HasSubstr;

/// An A100 with another memory bandwidth, and the same constants.
std::string a100_with_memory(double factor) {
  return fmt::format(R"({{"base": {}, "memory_bandwidth": "{}B/s"}})", a100,
                     catalogue::find_gpu("A100-SXM4-80GB")->memory_bandwidth.value() * factor);
}

double scaled(double length, double factor) {
  const double latency = in_microseconds(catalogue::find_gpu("A100-SXM4-80GB")->constants.kernel_latency);
  return latency + (length - latency) * factor;
}

TEST(ProfilerReplay, AGpuBoundStepFollowsTheGpu) {
  const Scratch scratch;
  const std::string trace = Recorded(0, 1, 2100)
                                .kernel("add", 10, 20, 1000)
                                .kernel("add", 30, 1020, 1000)
                                .call("cudaStreamSynchronize", 40, 1985)
                                .write(scratch);
  const ReplayResult same = replayed(trace, nodes_of(a100, 1));
  EXPECT_NEAR(in_microseconds(same.step_time), 2100, 1e-3);
  EXPECT_NEAR(in_microseconds(same.measured_step_time.value_or(Seconds())), 2100, 1e-3);
  EXPECT_EQ(same.retimed_share(), 0);
  for (const double factor : {0.5, 4.0}) {
    const ReplayResult other = replayed(trace, nodes_of(a100_with_memory(1 / factor), 1));
    EXPECT_NEAR(in_microseconds(other.step_time), 100 + 2 * scaled(1000, factor), 1e-3);
    EXPECT_NEAR(in_microseconds(other.part(ReplayPart::host)), 100, 1e-3);
  }
}

TEST(ProfilerReplay, AHostBoundStepGainsNothingFromAFasterGpu) {
  const Scratch scratch;
  const std::string trace =
      Recorded(0, 1, 3000).kernel("sgemm", 0, 10, 100).kernel("sgemm", 1000, 1010, 100).write(scratch);
  EXPECT_NEAR(in_microseconds(replayed(trace, nodes_of(R"("H100")", 1)).step_time), 3000, 1e-3);
}

TEST(ProfilerReplay, AStepWithNoSynchronisationStillWaitsForASlowGpu) {
  const Scratch scratch;
  const std::string trace = Recorded(0, 1, 1000).kernel("add", 0, 10, 900).write(scratch);
  EXPECT_NEAR(in_microseconds(replayed(trace, nodes_of(a100_with_memory(0.1), 1)).step_time), 10 + scaled(900, 10),
              1e-3);
}

/// Two buckets are reduced beside the backward pass, and the optimizer waits for both.
std::string overlapped_step(const Scratch& scratch) {
  return Recorded(0, 2, 10'200)
      .kernel("backward", 0, 10, 3000)
      .collective("allreduce", 25e6, 20, 3010, 500)
      .kernel("backward", 30, 3010, 3000)
      .collective("allreduce", 25e6, 40, 6010, 500)
      .kernel("backward", 50, 6010, 3000)
      .call("cudaStreamWaitEvent", 60)
      .kernel("optimizer", 70, 9010, 1000)
      .call("cudaDeviceSynchronize", 80, 9935)
      .write(scratch);
}

TEST(ProfilerReplay, ASlowNetworkShowsOnlyWhatComputeCannotHide) {
  const Scratch scratch;
  const std::string trace = overlapped_step(scratch);
  EXPECT_NEAR(in_microseconds(replayed(trace, nodes_of(a100, 8), {"replay.keep_waits=false"}).step_time), 10'200, 1e-3);
  for (const int nodes : {2, 16}) {
    const std::string slow = nodes_of(a100, 1, nodes, "25Gb/s");
    const ReplayResult result = replayed(trace, slow, {"replay.keep_waits=false"});
    // A link that had slack keeps a delay of a microsecond.
    EXPECT_NEAR(in_microseconds(result.step_time), 3010 + 2 * collective_time("all_reduce", 1e8, slow) + 1190, 3);
    EXPECT_EQ(result.modelled_transfers, 2);
    EXPECT_EQ(result.ranks, nodes);
  }
}

TEST(ProfilerReplay, KeepsTheWaitForUntracedRanks) {
  const Scratch scratch;
  const std::string trace = Recorded(0, 2, 5010).collective("allreduce", 1e6, 5, 10, 5000).write(scratch);
  const std::string own = nodes_of(a100, 2);
  const std::string slow = nodes_of(a100, 1, 2, "10Gb/s");
  const ReplayResult result = replayed(trace, slow, {"replay.recorded_on=" + own});
  EXPECT_NEAR(in_microseconds(result.part(ReplayPart::kept_waits)), 5000 - collective_time("all_reduce", 4e6, own),
              1e-3);
  EXPECT_NEAR(in_microseconds(result.part(ReplayPart::modelled_transfers)), collective_time("all_reduce", 4e6, slow),
              1e-3);
}

TEST(ProfilerReplay, TracedRanksWaitForEachOtherWhateverTheirClocksSay) {
  const Scratch scratch;
  static_cast<void>(Recorded(0, 2, 5110)
                        .kernel("add", 0, 10, 1000)
                        .collective("allreduce", 1e6, 20, 1010, 4100)
                        .call("cudaDeviceSynchronize", 30, 5080)
                        .write(scratch));
  static_cast<void>(Recorded(1, 2, 5110, 1.7e15 + 3e6)
                        .kernel("add", 0, 10, 5000)
                        .collective("allreduce", 1e6, 20, 5010, 100)
                        .call("cudaDeviceSynchronize", 30, 5080)
                        .write(scratch));
  const std::string faster = nodes_of(a100_with_memory(2), 2);
  const ReplayResult result = replayed(scratch.path(), faster);
  for (const ReplayResult::Rank& rank : result.by_rank) {
    EXPECT_NEAR(in_microseconds(rank.step_time), 10 + scaled(5000, 0.5) + collective_time("all_reduce", 4e6, faster),
                1e-3);
  }
  EXPECT_EQ(result.part(ReplayPart::kept_waits), Seconds());
}

TEST(ProfilerReplay, AnUntracedRankOnASlowerGpuHoldsTheOthersUp) {
  const Scratch scratch;
  const std::string trace = Recorded(0, 2, 1110)
                                .kernel("add", 0, 10, 1000)
                                .collective("allreduce", 1, 20, 1010, 100)
                                .call("cudaDeviceSynchronize", 30, 1080)
                                .write(scratch);
  const std::string mixed =
      fmt::format(R"({{"nodes": [{{"gpu": [{}, {}], "interconnect": "nvswitch"}}]}})", a100, a100_with_memory(0.25));
  const ReplayResult result = replayed(trace, mixed);
  ASSERT_EQ(result.by_rank.size(), 2);
  EXPECT_NEAR(in_microseconds(result.by_rank[0].step_time), 110 + scaled(1000, 4), 0.1);
}

TEST(ProfilerReplay, OnlyTheOutermostGroupsGrowWithTheRanks) {
  const Scratch scratch;
  const std::string trace = Recorded(0, 4, 30)
                                .collective("_allgather_base", 1e6, 5, 10, 10, in_group("[0, 1]", 2))
                                .collective("allreduce", 1e7, 8, 20, 10, in_group("[0, 2]", 2))
                                .write(scratch);
  const ReplayResult result = replayed(trace, nodes_of(a100, 2, 6), {"replay.keep_waits=false"});
  // The two rings of six share each node's one NIC.
  const double expected = collective_time("all_gather", 8e6, nodes_of(a100, 2)) +
                          collective_time("all_reduce", 4e7, nodes_of(a100, 1, 6, "50Gb/s"));
  EXPECT_NEAR(in_microseconds(result.part(ReplayPart::modelled_transfers)) / expected, 1, 0.02);
  EXPECT_THAT(refusal_of([&] { replayed(trace, nodes_of(a100, 5)); }), HasSubstr("a multiple of 2"));
}

TEST(ProfilerReplay, CollectivesOnTwoStreamsShareALink) {
  const Scratch scratch;
  const std::string trace = Recorded(0, 2, 110)
                                .collective("allreduce", 25e6, 5, 10, 100)
                                .collective("allreduce", 25e6, 8, 10, 100, in_group("[0, 1]", 2), nccl_stream + 1)
                                .write(scratch);
  const std::string slow = nodes_of(a100, 1, 2, "1Gb/s");
  EXPECT_NEAR(in_microseconds(replayed(trace, slow, {"replay.keep_waits=false"}).step_time) /
                  collective_time("all_reduce", 1e8, slow),
              2, 0.05);
}

TEST(ProfilerReplay, ASendMeetsItsReceive) {
  const Scratch scratch;
  static_cast<void>(Recorded(0, 2, 1110)
                        .kernel("add", 0, 10, 1000)
                        .collective("send", 1e6, 20, 1010, 100, Json::object({{"Dst Rank", 1}}))
                        .write(scratch));
  static_cast<void>(
      Recorded(1, 2, 1110).collective("recv", 1e6, 5, 10, 1100, Json::object({{"Src Rank", 0}})).write(scratch));
  const std::string target = nodes_of(a100_with_memory(0.5), 1, 2);
  EXPECT_NEAR(in_microseconds(replayed(scratch.path(), target).by_rank.at(1).step_time),
              10 + scaled(1000, 2) + collective_time("send_recv", 4e6, target), 1e-3);
  EXPECT_THAT(refusal_of([&] { replayed(scratch.path(), nodes_of(a100, 4)); }), HasSubstr(R"(set "ranks" to 2)"));
}

TEST(ProfilerReplay, TakesSizesFromShapes) {
  const Scratch scratch;
  const std::string trace =
      Recorded(0, 2, 2010)
          .event("user_annotation", "nccl:_all_gather_base", 0, 6,
                 field_of(R"({"Input Dims": [[1000, 500]], "Input type": ["c10::BFloat16"]})").json())
          .kernel("ncclKernel_SendRecv", 2, 10, 1000, nccl_stream)
          .kernel("ncclKernel_AllReduce", 8, 1010, 1000, nccl_stream)
          .write(scratch);
  const std::string slow = nodes_of(a100, 1, 2, "1Gb/s");
  const ReplayResult result = replayed(trace, slow, {"replay.keep_waits=false", "replay.recorded_on=" + slow});
  EXPECT_NEAR(in_microseconds(result.part(ReplayPart::modelled_transfers)), collective_time("all_gather", 2e6, slow),
              1e-3);
  EXPECT_NEAR(in_microseconds(result.part(ReplayPart::kept_transfers)), 1000, 1e-3);
  EXPECT_THAT(replay_of(trace, slow).result.assumed, testing::Contains(HasSubstr("record_shapes")));
}

TEST(ProfilerReplay, NamesTheKeyOfATraceThatIsAbsent) {
  const Scratch scratch;
  EXPECT_THAT(refusal_of([&] { replayed(scratch.path("absent"), nodes_of(a100, 2)); }), HasSubstr("replay.trace"));
}

TEST(ReplayCommand, RunsAgainFromItsOutput) {
  const Scratch scratch;
  const Outcome first = run_gputwin({"run", source_path("scenarios/real/replay.json"), "--out", scratch.path()});
  ASSERT_EQ(first.status, 0) << first.err;
  EXPECT_THAT(first.out, HasSubstr("the rest is kept as recorded"));
  EXPECT_EQ(run_gputwin({"run", scratch.path("scenario.json"), "--json"}).out,
            read_text_file(scratch.path("result.json")));
}

}  // namespace
}  // namespace gputwin::sim
