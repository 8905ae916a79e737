// A trace is read as the profiler meant it, and what it leaves open is scaled or refused.

#include "base/io/files.hpp"
#include "base/transformed.hpp"
#include "tests/sim/replay/recorded.hpp"

namespace gputwin::sim {
namespace {

using testing::Contains;
using testing::HasSubstr;

TEST(RecordedPeers, AreGlobalRanks) {
  const Scratch scratch;
  for (const int first : {0, 1}) {
    const int second = first + 2;
    const std::string pipeline = fmt::format("[{}, {}]", first, second);
    static_cast<void>(Recorded(first, 4, 1110)
                          .kernel("add", 0, 10, 1000)
                          .collective("send", 1e7, 20, 1010, 100, in_group(pipeline, 2).set("Dst Rank", second))
                          .write(scratch));
    static_cast<void>(Recorded(second, 4, 1110)
                          .collective("recv", 1e7, 5, 10, 1100, in_group(pipeline, 2).set("Src Rank", first))
                          .write(scratch));
  }
  const std::string slow = nodes_of(a100, 1, 4, "10Gb/s");
  const double sent = 1010 + collective_time("send_recv", 4e7, nodes_of(a100, 1, 2, "10Gb/s"));
  const ReplayResult result = replayed(scratch.path(), slow);
  ASSERT_EQ(result.by_rank.size(), 4);
  for (const ReplayResult::Rank& rank : result.by_rank) EXPECT_NEAR(in_microseconds(rank.step_time), sent, 1);
}

Recorded one_busy_step() {
  Recorded recorded(0, 1, 10'000);
  for (int kernel = 0; kernel < 20; ++kernel) recorded.kernel("add", 100 * kernel, 100 * kernel + 10, 50);
  return recorded;
}

TEST(RecordedSteps, LeaveOutThoseThatOnlyOpenOrCloseTheRecording) {
  const Scratch scratch;
  const auto step_of = [&](const Recorded& recorded) {
    const ReplayResult result = replayed(recorded.write(scratch), nodes_of(a100, 1));
    return std::pair(result.steps, std::round(in_microseconds(result.step_time)));
  };
  const auto with_step = [](std::string_view name, double start, double length) {
    return one_busy_step().event("user_annotation", name, start, length, Json::object());
  };
  EXPECT_EQ(step_of(with_step("ProfilerStep#2", 10'000, 50)), std::pair(1, 10'000.0));
  EXPECT_EQ(step_of(with_step("ProfilerStep#0", -700, 700)), std::pair(1, 10'000.0));
  EXPECT_EQ(step_of(with_step("ProfilerStep#2", 10'000, 50).kernel("add", 10'010, 10'020, 5)), std::pair(1, 10'000.0));
  Recorded reads_loss = with_step("ProfilerStep#2", 10'000, 50);
  for (const double start : {10'010, 10'020, 10'030}) reads_loss.kernel("Memcpy DtoH", start, start + 2, 2);
  EXPECT_EQ(step_of(reads_loss), std::pair(1, 10'000.0));
  Recorded two = with_step("ProfilerStep#2", 10'000, 6000);
  for (int kernel = 0; kernel < 10; ++kernel) two.kernel("add", 10'000 + 100 * kernel, 10'010 + 100 * kernel, 50);
  EXPECT_EQ(step_of(two), std::pair(2, 8000.0));
}

TEST(FileNames, OfRecordingsOfOneProcessAreNoRanks) {
  const Scratch scratch;
  const std::string unranked = R"({"traceEvents": [{"ph": "X", "cat": "kernel", "name": "add", "ts": 0, "dur": 9}]})";
  for (const std::string name : {"resnet50.json", "lora_rank16.json"})
    EXPECT_EQ(replayed(scratch.write("lone/" + name, unranked), nodes_of(a100, 4)).recorded_ranks, 1) << name;
  static_cast<void>(scratch.write("steps/step100.json", unranked));
  static_cast<void>(scratch.write("steps/step200.json", unranked));
  EXPECT_THAT(refusal_of([&] { replayed(scratch.path("steps"), nodes_of(a100, 4)); }), HasSubstr("replay one file"));
}

/// The step is one kernel of 100 ms, so that a transfer's latency is lost in it.
std::string step_of_one(std::string_view kernel, const Scratch& scratch) {
  return Recorded(0, 16, 100'010).kernel(kernel, 0, 10, 100'000, nccl_stream).write(scratch);
}

TEST(UnsizedTransfers, ScaleWithTheLinksThatTheyUse) {
  const Scratch scratch;
  const std::string own = nodes_of(a100, 8, 2, "10Gb/s");
  const auto growth = [&](std::string_view kernel, const std::string& change) {
    return replayed(step_of_one(kernel, scratch), own, {"replay.recorded_on=" + own, change}).step_time / Seconds(0.1);
  };
  const std::string slower_nics = "cluster.nodes.0.nic_bandwidth=1Gb/s";
  for (const std::string_view kernel :
       {"ncclKernel_AllReduce_RING", "ncclDevKernel_SendRecv", "void deep_ep::internode::dispatch<8>(int4*)",
        "_ZN7deep_ep12internode_ll7combineILi8EEEvP4int4", "void deep_ep::dispatch_impl<8>(int4*)"}) {
    EXPECT_NEAR(growth(kernel, "name=same"), 1, 1e-3) << kernel;
    EXPECT_NEAR(growth(kernel, slower_nics), 10, 0.1) << kernel;
  }
  for (const std::string_view kernel :
       {"void deep_ep::intranode::combine<8>(int4*)", "Memcpy PtoP (Device -> Device)"}) {
    EXPECT_NEAR(growth(kernel, slower_nics), 1, 1e-3) << kernel;
    EXPECT_NEAR(growth(kernel, "cluster.nodes.0.interconnect_bandwidth=30GB/s"), 10, 0.1) << kernel;
  }
}

TEST(UnsizedTransfers, SayWhatLinksWereAssumedAndRefuseWhereNothingTells) {
  const Scratch scratch;
  const std::string trace = step_of_one("ncclKernel_AllReduce_RING", scratch);
  const std::string slow = nodes_of(a100, 8, 2, "1Gb/s");
  EXPECT_THAT(replay_of(trace, slow).result.assumed, Contains(HasSubstr("8 x 200 Gb/s")));
  std::string text = read_text_file(trace);
  text.replace(text.find("A100"), 4, "Z999");
  const std::string unknown = scratch.write("unknown.json", text);
  EXPECT_THAT(refusal_of([&] { replayed(unknown, slow); }), HasSubstr("recorded_on"));
  EXPECT_NEAR(replayed(unknown, slow, {"replay.recorded_on=" + slow}).step_time.value(), 0.1, 1e-4);
}

TEST(ReplayOnPartOfACluster, ReportsTheCalibrationOfItsOwnGpusOnly) {
  const Scratch scratch;
  const std::string trace = step_of_one("ncclKernel_AllReduce_RING", scratch);
  constexpr std::string_view cluster = R"({
    "nodes": [{"gpu": "A100-SXM4-80GB", "gpus": 8}, {"gpu": "H100-SXM5-80GB", "gpus": 8}],
    "calibration": {"gpus": {"*": {"memory_share": 0.5}}}})";
  const auto subjects = [&](const std::string& ranks) {
    return transformed(replay_of(trace, cluster, {"replay.ranks=" + ranks}).result.sources, &FigureSource::subject);
  };
  EXPECT_THAT(subjects("16"), testing::IsSupersetOf({"A100-SXM4-80GB", "H100-SXM5-80GB", "infiniband"}));
  EXPECT_THAT(subjects("8"), testing::ElementsAre("A100-SXM4-80GB"));
}

}  // namespace
}  // namespace gputwin::sim
