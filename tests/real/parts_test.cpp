#include <fmt/format.h>

#include <cstring>
#include <deque>
#include <future>
#include <map>

#include "hardware/catalogue/catalogue.hpp"
#include "hardware/cost/kernel.hpp"
#include "real/cpu/ring.hpp"
#include "real/device/numbers.hpp"
#include "real/failure.hpp"
#include "real/launch/preflight.hpp"
#include "real/launch/supervisor.hpp"
#include "real/rank/kernel_launches.hpp"
#include "real/rank/rank.hpp"
#include "real/report/report.hpp"
#include "tests/real/real_support.hpp"

namespace gputwin::real {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

TEST(Numbers, HaveTheBitsOfTheirFormats) {
  const auto bits = [](float value, Precision precision) {
    std::uint32_t word = 0;
    store_number(value, precision, reinterpret_cast<std::byte*>(&word));
    return word;
  };
  EXPECT_EQ(bits(-1.5, Precision::fp32), 0xBFC00000);
  EXPECT_EQ(bits(-1.5, Precision::bf16), 0xBFC0);
  EXPECT_EQ(bits(-1.5, Precision::fp16), 0xBE00);
  EXPECT_EQ(bits(65504, Precision::fp16), 0x7BFF);
  EXPECT_EQ(bits(448, Precision::fp8), 0x7E);
  EXPECT_EQ(bits(1e-9F, Precision::fp16), 0);
  const std::vector<float> exact{0, 0.25, -1.75, 2, 240};
  for (const Precision precision : {Precision::fp32, Precision::bf16, Precision::fp16, Precision::fp8}) {
    EXPECT_EQ(decoded(encoded(exact, precision), precision), exact);
  }
}

/// The most that any rank sends to others. Every send must have its receive.
double busiest_edge(const Transfer& transfer, int ranks) {
  std::map<std::pair<int, int>, std::vector<std::size_t>> sent;
  std::map<std::pair<int, int>, std::vector<std::size_t>> received;
  std::vector<std::size_t> to_others(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    for (const Round& round : rounds_of(transfer, rank, ranks)) {
      for (const Round::Send& send : round.sends) sent[{rank, send.peer}].push_back(send.bytes);
      for (const Round::Send& send : round.sends) to_others[rank] += send.peer == rank ? 0 : send.bytes;
      for (const Round::Receive& receive : round.receives) received[{receive.peer, rank}].push_back(receive.bytes);
    }
  }
  EXPECT_EQ(sent, received);
  return static_cast<double>(std::ranges::max(to_others));
}

TEST(Ring, CarriesTheBytesThatTheModelAssumes) {
  constexpr std::size_t elements = 600'000;
  std::vector<std::byte> memory(4 * elements);
  for (const CollectiveOp op : {CollectiveOp::all_reduce, CollectiveOp::all_gather, CollectiveOp::reduce_scatter,
                                CollectiveOp::broadcast, CollectiveOp::reduce, CollectiveOp::all_to_all}) {
    for (const int ranks : {2, 3, 5}) {
      EXPECT_DOUBLE_EQ(busiest_edge({op, Precision::fp32, elements, memory.data(), memory.data()}, ranks),
                       4 * elements * bus_factor(op, ranks))
          << name_of(op) << ranks;
    }
  }
}

/// Host memory, and no arithmetic. It fails the test if an operand lies outside what was allocated.
class BoundsDevice final : public Device {
 public:
  [[nodiscard]] DeviceInfo info() const override { return {}; }
  [[nodiscard]] bool supports(Precision /*precision*/) const override { return true; }
  [[nodiscard]] Bytes score_tile() const override { return {}; }
  [[nodiscard]] bool loads_kernels_lazily() const override { return false; }
  [[nodiscard]] Bytes free_memory() const override { return {}; }
  [[nodiscard]] Sensors sensors() const override { return {}; }
  Memory allocate(std::size_t bytes) override {
    memory.resize(bytes);
    return {memory.data(), [](std::byte* /*start*/) {}};
  }
  void upload(std::span<const std::byte> host, std::byte* to) override { std::ranges::copy(host, to); }
  void download(const std::byte* from, std::span<std::byte> host) override {
    std::memcpy(host.data(), from, host.size());
  }
  void fill_random(std::byte* /*to*/, std::size_t /*elements*/, Precision /*precision*/,
                   std::uint64_t /*seed*/) override {}
  void multiply(const Product& product, const std::byte* left, const std::byte* right, std::byte* result) override {
    expect_inside(left, product.left_elements() * width_of(product.precision));
    expect_inside(right, product.right_elements() * width_of(product.precision));
    expect_inside(result, product.result_elements() * width_of(working_precision(product.precision)));
    products.push_back(product);
  }
  void sweep(const Sweep& sweep, const std::byte* in, std::byte* out) override {
    EXPECT_EQ(sweep.width % Sweep::granule, 0);
    expect_inside(in, sweep.elements() * width_of(sweep.precision) * sweep.arrays_read());
    expect_inside(out, sweep.elements() * width_of(sweep.precision) * sweep.arrays_written());
  }
  void restart_clock() override {}
  Mark mark() override { return {}; }
  void hold_until(Mark /*mark*/) override {}
  void await(Mark /*mark*/) override {}
  [[nodiscard]] Seconds time_of(Mark /*mark*/) const override { return {}; }
  std::vector<Communicator*> connect(const std::vector<Group>& /*groups*/, Rendezvous& /*rendezvous*/) override {
    return {};
  }
  void disconnect() override {}

  std::vector<std::byte> memory;
  std::vector<Product> products;

 private:
  void expect_inside(const std::byte* start, std::size_t bytes) const {
    EXPECT_EQ((start - memory.data()) % alignment, 0);
    EXPECT_TRUE(start >= memory.data() && start + bytes <= memory.data() + memory.size());
  }
};

Tally run_in_least_memory(const Kernel& kernel, const KernelLaunches::Setting& setting, BoundsDevice& device) {
  const KernelLaunches launches(kernel, setting);
  Workspace workspace(device, launches.needs(), Bytes::unlimited());
  launches.run(device, workspace);
  return launches.tally();
}

TEST(BodyLaunches, DoTheKernelsWorkInEveryPrecision) {
  for (const Precision precision : {Precision::fp32, Precision::tf32, Precision::fp16, Precision::bf16}) {
    BoundsDevice device;
    const Kernel gemm = gemm_kernel("", weight_gradient_of({100, 36, 52, 3}), precision);
    EXPECT_EQ(run_in_least_memory(gemm, {precision}, device).flops, gemm.flops);
    EXPECT_EQ(device.products.at(0).transposed, Transposed::left);
    for (const auto& [kind, updates] :
         {std::pair(KernelKind::elementwise, false), {KernelKind::loss, false}, {KernelKind::optimizer, true}}) {
      const Tally tally =
          run_in_least_memory(memory_kernel("", Bytes(1'234'567), 3, kind), {precision, {}, updates}, device);
      EXPECT_NEAR(tally.traffic.value(), 1'234'567, 6000);
      EXPECT_EQ(tally.launches, 3);
    }
  }
}

TEST(BodyLaunches, TileFlashAttentionToItsMaskedWork) {
  const GemmShape shape{256, 256, 32, 6};
  for (const int products : {2, 5}) {
    for (const Bytes tile : {Bytes(16'384), Bytes(270'000), mebibytes(256)}) {
      BoundsDevice device;
      const Flops causal = shape.flops() * products / 2;
      const Kernel kernel{"", KernelKind::flash_attention, Precision::bf16, shape, causal, {}, 1, products};
      EXPECT_EQ(run_in_least_memory(kernel, {Precision::bf16, tile}, device).flops, causal);
      EXPECT_LE(2.0 * static_cast<double>(device.products.at(0).result_elements()), tile.value());
    }
  }
}

TEST(BodyLaunches, GiveFp8TheOnlyFormThatCublasTakes) {
  BoundsDevice device;
  run_in_least_memory(gemm_kernel("", input_gradient_of({100, 36, 52}), Precision::fp8), {Precision::bf16}, device);
  const Product& product = device.products.at(0);
  EXPECT_THAT((std::array{product.m, product.n, product.k}), ElementsAre(112, 64, 48));
  EXPECT_EQ(product.transposed, Transposed::right);
}

TEST(Workspaces, AreRefusedBeforeAnythingIsAllocated) {
  BoundsDevice device;
  EXPECT_THAT(refusal_of([&] { Workspace(device, {2048, 2048}, Bytes(4000)); }), HasSubstr("does not fit"));
  EXPECT_TRUE(device.memory.empty());
}

/// The root of a broadcast, which copies all but the last bytes.
class LossyRoot final : public Communicator {
 public:
  explicit LossyRoot(std::size_t lost) : Communicator(0, 2), lost_(lost) {}
  Flight start(const Transfer& transfer) override {
    std::memcpy(transfer.out, transfer.in, bytes_in(transfer) - lost_);
    return {};
  }

 private:
  std::size_t lost_;
};

TEST(Checks, NoticeOneWrongElement) {
  BoundsDevice device;
  Workspace workspace(device, {100'000, 100'000}, Bytes::unlimited());
  const Transfer transfer = sized_transfer(CollectiveOp::broadcast, Bytes(100'000), Precision::bf16, 2);
  LossyRoot sound(0);
  LossyRoot lossy(2);
  EXPECT_NO_THROW(check_transfer(device, workspace, sound, transfer));
  EXPECT_THAT([&] { check_transfer(device, workspace, lossy, transfer); },
              testing::ThrowsMessage<RunFailure>(HasSubstr("element 49999")));
}

TEST(Repeats, HaveAMeasuredMedianAndAQuartileSpread) {
  const Repeats repeats{{Seconds(50), Seconds(2), Seconds(4), Seconds(1), Seconds(3)}};
  EXPECT_EQ(repeats.median(), Seconds(3));
  EXPECT_DOUBLE_EQ(repeats.spread(), 1.0 / 3);
  EXPECT_THAT(slowest({{Seconds(1), Seconds(4)}, {Seconds(2), Seconds(3)}}), ElementsAre(Seconds(2), Seconds(4)));
}

std::vector<std::string> placed(std::string_view nodes, const std::vector<std::string>& hosts) {
  const Scenario scenario = scenario_of(
      fmt::format(R"({{"cluster": {{"nodes": {}}}, "collective": {{"op": "reduce", "bytes": 1}}}})", nodes));
  std::vector<std::string> placements;
  for (const RankPlacement& placement :
       place_ranks(scenario.cluster, CollectiveBenchmark().gpus(scenario.cluster), hosts)) {
    placements.push_back(fmt::format("{}={}", scenario.cluster.gpu_name(placement.gpu), placement.ordinal));
  }
  return placements;
}

TEST(RankPlacement, FollowsHostsWhateverTheOrderOfRanks) {
  const std::string_view named = R"([{"name": "n", "gpu": "cpu", "gpus": 2, "hosts": "g[1-2]"}])";
  const std::string_view unnamed = R"([{"name": "n", "gpu": "cpu", "gpus": 2, "count": 2}])";
  EXPECT_THAT(placed(named, {"g2.site", "g1.site", "g2.site", "g1.site"}),
              ElementsAre("n-1:0=0", "n-0:0=0", "n-1:1=1", "n-0:1=1"));
  EXPECT_THAT(placed(unnamed, {"b", "a", "b", "a"}), ElementsAre("n-0:0=0", "n-1:0=0", "n-0:1=1", "n-1:1=1"));
  EXPECT_THAT(placed(unnamed, {"a", "a", "a", "a"}), ElementsAre("n-0:0=0", "n-0:1=1", "n-1:0=2", "n-1:1=3"));
  EXPECT_THAT(refusal_of([&] { placed(named, {"g1", "g1", "g22", "g22"}); }), HasSubstr(R"(n-1 is the host "g2")"));
  EXPECT_THAT(refusal_of([&] { placed(unnamed, {"a", "a", "a", "b"}); }), HasSubstr("needs 2 ranks on one host"));
  EXPECT_THAT(refusal_of([&] { placed(unnamed, {"a", "a"}); }), HasSubstr("start 4"));
}

TEST(Devices, MustBeThoseOfTheScenario) {
  const GpuType& h100 = *catalogue::find_gpu("H100");
  EXPECT_NO_THROW(check_device_is({.name = "NVIDIA H100 80GB HBM3"}, h100, "box-0:0"));
  EXPECT_THAT(refusal_of([&] { check_device_is({.name = "NVIDIA H100 PCIe"}, h100, "box-0:0"); }),
              HasSubstr(R"("H100-PCIe-80GB")"));
  EXPECT_THAT(refusal_of([&] { check_device_is({.name = "NVIDIA Z1"}, h100, "box-0:0"); }),
              HasSubstr(R"("name": "NVIDIA Z1")"));
  EXPECT_NO_THROW(check_device_is({.name = "NVIDIA Z1"}, {.name = "NVIDIA Z1"}, "box-0:0"));
}

TEST(HangDetector, BlameTheRankThatTheOthersWaitFor) {
  HangDetector detector({"first", "second"}, Seconds(10));
  const auto hear = [&](int rank, const RankStatus& status, double now) {
    detector.update(rank, decode<RankStatus>(encode(status)), Seconds(now));
  };
  hear(0, {.beat = 1, .idle = Seconds(11)}, 100);
  hear(1, {.beat = 1, .idle = Seconds(9)}, 100);
  EXPECT_EQ(detector.diagnosis(Seconds(100)), std::nullopt);
  hear(0, {.beat = 2, .idle = Seconds(12)}, 101);
  hear(1, {.beat = 2, .idle = Seconds(10), .silent = Seconds(10), .activity = "warming up"}, 101);
  EXPECT_THAT(detector.diagnosis(Seconds(101)).value_or(""),
              AllOf(HasSubstr("second does not respond, while warming up"), Not(HasSubstr("first"))));
  hear(0, {.beat = 2, .idle = Seconds(12)}, 108);
  hear(1, {.beat = 3, .idle = Seconds(17)}, 108);
  EXPECT_THAT(detector.diagnosis(Seconds(108)).value_or(""), HasSubstr("first can no longer be reached"));
}

TEST(Sessions, IgnoreWhatAnEarlierRunLeft) {
  const Scratch scratch;
  const std::string bytes("\0 7:x\n", 6);
  const auto attend = [&](int rank, const std::string& prefix) {
    const Session session = open_session(scratch.path("place"), {rank, 3}, Seconds(120));
    return Rendezvous(session.folder, {rank, 3}, [] {}).share(rank == 1 ? "" : prefix + bytes);
  };
  for (const std::string prefix : {"old", "new"}) {
    auto second = std::async(std::launch::async, attend, 1, prefix);
    auto third = std::async(std::launch::async, attend, 2, prefix);
    sleep_for(Seconds(0.02));
    const std::vector<std::string> expected{prefix + bytes, "", prefix + bytes};
    EXPECT_EQ(attend(0, prefix), expected);
    EXPECT_EQ(second.get(), expected);
    EXPECT_EQ(third.get(), expected);
  }
  EXPECT_THAT([&] { open_session(scratch.path("place"), {0, 3}, Seconds(0.01)); },
              testing::ThrowsMessage<RunFailure>(HasSubstr("rank 1, 2 did not join")));
}

}  // namespace
}  // namespace gputwin::real
