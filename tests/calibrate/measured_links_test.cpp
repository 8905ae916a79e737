// A measured rate goes to the link that was measured, and scales with that link's rating.

#include <fmt/format.h>

#include "calibrate/fit/fit_profile.hpp"
#include "hardware/catalogue/catalogue.hpp"
#include "hardware/catalogue/profile_format.hpp"
#include "hardware/format/cluster_format.hpp"
#include "hardware/network/benchmark_shape.hpp"
#include "sim/simulate.hpp"
#include "tests/calibrate/samples.hpp"

namespace gputwin::calibrate {
namespace {

using enum CollectiveOp;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr double gigabit = 1e9 / 8;

/// It takes 40 us and the time of its bytes at this bus bandwidth.
Measurement curve_on(const std::string& gpu, CollectiveOp op, int nodes, int per_node, double bus_rate) {
  Measurement curve{.source = "made-up.log", .gpus = {gpu}, .op = op, .ranks = nodes * per_node, .nodes = nodes};
  for (Bytes size(1024); size <= gibibytes(4); size *= 2) {
    curve.samples.push_back(
        {.bytes = size, .time = microseconds(40) + size * bus_factor(op, curve.ranks) / Bandwidth(bus_rate)});
  }
  return curve;
}

/// Of each NIC in Gb/s: the likeliest rating, and the other or zero.
std::pair<double, double> ratings_from(const std::vector<Measurement>& curves, int nics) {
  std::vector<const Measurement*> all;
  all.reserve(curves.size());
  for (const Measurement& curve : curves) all.push_back(&curve);
  const NicRating rating = nic_rating_of(all, nics, *catalogue::find_gpu(curves[0].gpus[0])).value_or(NicRating{});
  return {rating.likeliest.value() / gigabit, rating.other.value_or(Bandwidth()).value() / gigabit};
}

TEST(NicRatings, TakeTheLikelierReadingOfAnAllReduceOnTwoNodes) {
  EXPECT_EQ(ratings_from({curve_on("A100", all_reduce, 2, 8, 175e9)}, 8), std::pair(200.0, 100.0));
  EXPECT_EQ(ratings_from({curve_on("H100", all_reduce, 2, 8, 350e9)}, 8), std::pair(400.0, 200.0));
  EXPECT_EQ(ratings_from({curve_on("A100", all_reduce, 2, 8, 90e9)}, 8), std::pair(100.0, 50.0));
  // A ring would need NICs that are faster than PCIe.
  EXPECT_EQ(ratings_from({curve_on("H100", all_reduce, 2, 8, 460e9)}, 8), std::pair(400.0, 800.0));
  EXPECT_EQ(ratings_from({curve_on("H100", all_reduce, 2, 4, 150e9)}, 4), std::pair(200.0, 400.0));
  EXPECT_EQ(ratings_from({curve_on("H100", all_reduce, 2, 4, 185e9)}, 4), std::pair(400.0, 0.0));
  // Slow NICs make NCCL take the tree.
  EXPECT_EQ(ratings_from({curve_on("H100", all_reduce, 2, 8, 35e9)}, 2), std::pair(100.0, 200.0));
}

TEST(NicRatings, AreSettledByAnyRing) {
  const Measurement two_nodes = curve_on("A100", all_reduce, 2, 8, 150e9);
  EXPECT_EQ(ratings_from({two_nodes, curve_on("A100", all_gather, 2, 8, 90e9)}, 8), std::pair(100.0, 0.0));
  EXPECT_EQ(ratings_from({curve_on("A100", all_reduce, 4, 8, 180e9)}, 8), std::pair(200.0, 0.0));
  EXPECT_EQ(ratings_from({curve_on("A100", all_reduce, 2, 1, 11e9)}, 8), std::pair(100.0, 0.0));
}

TEST(NicRatings, CarryTheSendsThatWereMeasured) {
  EXPECT_EQ(ratings_from({curve_on("H100", send_recv, 2, 8, 40e9)}, 8), std::pair(400.0, 0.0));
  EXPECT_EQ(ratings_from({curve_on("H100", all_to_all, 2, 8, 80e9)}, 8), std::pair(400.0, 0.0));
  EXPECT_EQ(ratings_from({curve_on("H100", all_reduce, 1, 8, 400e9)}, 8), std::pair(0.0, 0.0));
}

constexpr std::string_view site =
    R"({"nodes": [{"name": "n", "gpu": "A100", "gpus": 8, "count": 2, "nics": 8, "nic_bandwidth": "100Gb/s"}]})";

Profile fitted(std::vector<Measurement> measurements, std::string_view drafted = "") {
  Profile profile{.measurements = std::move(measurements)};
  if (!drafted.empty()) keep_links(profile, read_cluster(field_of(drafted)), ClusterSource::draft);
  fit_profile(profile);
  return profile;
}

Result result_of(const Profile& profile, std::vector<std::string> settings) {
  settings.push_back("cluster.calibration=" + write_profile(profile).compact());
  return simulate(scenario_of(
                      fmt::format(R"({{"cluster": {}, "collective": {{"op": "all_gather", "bytes": "4GiB"}}}})", site),
                      settings))
      .result;
}

std::vector<CollectivePoint> points_of(const Profile& profile, const std::vector<std::string>& settings) {
  return std::get<CollectiveResult>(result_of(profile, settings).figures).points;
}

double bus_rate(const Profile& profile, const std::vector<std::string>& settings = {}) {
  return points_of(profile, settings).back().bus_bandwidth.value();
}

TEST(KeptLinks, ScaleTheMeasuredRatesToOtherLinks) {
  const Profile profile =
      fitted({curve_on("A100", all_gather, 1, 8, 210e9), curve_on("A100", all_gather, 2, 8, 60e9)}, site);
  EXPECT_NEAR(bus_rate(profile) / 60e9, 1, 0.005);
  EXPECT_NEAR(bus_rate(profile, {"cluster.nodes.0.nic_bandwidth=50Gb/s"}) / 30e9, 1, 0.02);
  EXPECT_NEAR(bus_rate(profile, {"cluster.nodes.0.nic_bandwidth=200Gb/s"}) / 120e9, 1, 0.03);
  EXPECT_NEAR(bus_rate(profile, {"cluster.nodes.0.nics=2"}) / 15e9, 1, 0.02);
  EXPECT_LT(bus_rate(profile, {"cluster.network.kind=ethernet"}), 10e9);
  const std::string one_node = "cluster.nodes.0.count=1";
  EXPECT_NEAR(bus_rate(profile, {one_node}) / 210e9, 1, 0.005);
  EXPECT_NEAR(bus_rate(profile, {one_node, "cluster.nodes.0.interconnect_bandwidth=150GB/s"}) / 105e9, 1, 0.02);
  EXPECT_LT(bus_rate(profile, {one_node, "cluster.nodes.0.interconnect=pcie"}), 32e9);
}

TEST(KeptLinks, LeaveThePredictionsForTheMeasuredLinksAlone) {
  const std::string rating = "cluster.nodes.0.nic_bandwidth=200Gb/s";
  const std::string_view drafted = R"({"nodes": [{"gpu": "A100", "gpus": 8, "nics": 8, "nic_bandwidth": "200Gb/s"}]})";
  for (const double measured : {120e9, 150e9, 180e9}) {
    Measurement curve = curve_on("A100", all_reduce, 2, 8, measured);
    const Measurement in_node = curve_on("A100", all_reduce, 1, 8, 230e9);
    EXPECT_NEAR(bus_rate(fitted({in_node, curve}), {rating}) / measured, 1, 0.05);
    EXPECT_NEAR(bus_rate(fitted({in_node, curve}, drafted), {rating}) / measured, 1, 0.05);
    curve.nic_bandwidth = Bandwidth(200 * gigabit);
    EXPECT_NEAR(bus_rate(fitted({in_node, curve}), {rating}) / measured, 1, 0.05);
  }
}

TEST(KeptLinks, GiveGathersAndLargerGroupsTheRateOfARingThatFillsTheNics) {
  for (const auto& [gpu, rating, measured] :
       {std::tuple{"H100", "400Gb/s", 360e9}, {"H100", "200Gb/s", 180e9}, {"A100", "100Gb/s", 90e9}}) {
    const std::string nodes =
        fmt::format(R"({{"gpu": "{}", "gpus": 8, "count": 2, "nics": 8, "nic_bandwidth": "{}"}})", gpu, rating);
    const Profile profile =
        fitted({curve_on(gpu, all_reduce, 2, 8, measured)}, fmt::format(R"({{"nodes": [{}]}})", nodes));
    std::vector<std::string> settings{"cluster.nodes.0=" + nodes};
    EXPECT_NEAR(bus_rate(profile, settings) / measured, 1, 0.04) << gpu << rating;
    settings.insert(settings.end(), {"collective.op=all_reduce", "cluster.nodes.0.count=8"});
    EXPECT_NEAR(bus_rate(profile, settings) / measured, 1, 0.06) << gpu << rating;
  }
}

TEST(KeptLinks, IncludeWhetherPeersCouldCopy) {
  const auto gpu = [](bool peers) { return fmt::format(R"({{"base": "L40S", "peer_to_peer": {}}})", peers); };
  const auto rate_with = [&](bool measured, bool simulated) {
    const Profile profile = fitted({curve_on("L40S", all_gather, 1, 8, 15e9)},
                                   fmt::format(R"({{"nodes": [{{"gpu": {}, "gpus": 8}}]}})", gpu(measured)));
    return bus_rate(profile, {"cluster.nodes.0.count=1", "cluster.nodes.0.gpu=" + gpu(simulated)});
  };
  EXPECT_NEAR(rate_with(true, true) / 15e9, 1, 0.005);
  EXPECT_NEAR(rate_with(false, false) / 15e9, 1, 0.005);
  EXPECT_LT(rate_with(true, false), 0.95 * 15e9);
  EXPECT_GT(rate_with(false, true), 15e9);
}

TEST(KeptLinks, ComeFromAnImportThatDraftsTheCluster) {
  const Scratch scratch;
  std::string log = "# Collective test starting: all_reduce_perf\n";
  for (int rank = 0; rank < 16; ++rank)
    log += fmt::format("#  Rank {0} Group 0 Pid {0} on g{1} device {2} [0x01] NVIDIA A100-SXM4-80GB\n", rank, rank / 8,
                       rank % 8);
  log += "# size count type redop root time algbw busbw #wrong\n# (B) (elements) (us) (GB/s) (GB/s)\n";
  for (const Sample& row : curve_on("A100", all_reduce, 2, 8, 175e9).samples) {
    const double rate = row.bytes / row.time / gigabytes_per_second(1);
    log += fmt::format("{:.0f} {:.0f} float sum -1 {:.2f} {:.2f} {:.2f} 0\n", row.bytes.value(), row.bytes.value() / 4,
                       row.time / microseconds(1), rate, rate * bus_factor(all_reduce, 16));
  }
  const Outcome imported = run_gputwin({"calibrate", "import", scratch.write("made-up.log", log), "-o",
                                        scratch.path("profile.json"), "--cluster", scratch.path("site.json")});
  ASSERT_EQ(imported.status, 0) << imported.err;
  const std::string gather =
      scratch.write("gather.json", R"({"cluster": "site.json", "collective": {"op": "all_gather", "bytes": "4GiB"}})");
  const auto rate_with = [&](const std::string& setting) {
    const Field point = field_of(run_gputwin({"run", gather, "--json", "--set", setting}).out)["points"].items().at(0);
    return gibibytes(4).value() * bus_factor(all_gather, 16) / point["time_s"].number(0, 1);
  };
  EXPECT_NEAR(rate_with("seed=1") / 175e9, 1, 0.03);
  EXPECT_NEAR(rate_with("cluster.nodes.0.nic_bandwidth=50Gb/s") / 50e9, 0.93, 0.07);
  EXPECT_THAT(run_gputwin({"run", gather}).out, HasSubstr("also fits 100Gb/s"));
}

TEST(KeptLinks, AreListedAsAssumedWhereARateIsScaledFromThem) {
  const Profile profile = fitted({curve_on("A100", all_gather, 2, 8, 90e9)}, site);
  EXPECT_THAT(result_of(profile, {}).assumed, Not(Contains(HasSubstr("made-up.log"))));
  EXPECT_THAT(result_of(profile, {"cluster.nodes.0.nic_bandwidth=400Gb/s"}).assumed,
              Contains(AllOf(HasSubstr("8 NICs of 100Gb/s"), HasSubstr("--nic-bandwidth"))));
}

TEST(KeptLinks, StandForTheNicsOfNodesThatStateNone) {
  const Profile profile = fitted({curve_on("A100", all_gather, 2, 8, 90e9)}, site);
  EXPECT_NEAR(bus_rate(profile, {"cluster.nodes.0.nics=1", "cluster.nodes.0.nic_bandwidth=null"}) / 90e9, 1, 0.005);
}

TEST(KeptLinks, ReplaceAGuessButNoStatedRating) {
  Profile profile{.measurements = {curve_on("A100", all_gather, 2, 8, 20e9), curve_on("A100", all_reduce, 2, 8, 20e9)}};
  for (Measurement& curve : profile.measurements) curve.nic_bandwidth = Bandwidth(25 * gigabit);
  profile.measurements[0].nic_bandwidth_assumed = true;
  keep_links(profile, read_cluster(field_of(site)), ClusterSource::draft);
  const Profile again = read_profile(field_of(profile_text(profile)));
  EXPECT_EQ(again.measurements[0].nic_bandwidth, Bandwidth(100 * gigabit));
  EXPECT_TRUE(again.measurements[0].nic_bandwidth_assumed);
  EXPECT_EQ(again.measurements[1].nic_bandwidth, Bandwidth(25 * gigabit));
  EXPECT_FALSE(again.measurements[1].nic_bandwidth_assumed);
}

TEST(CurvesWithoutLinks, StandForAnyLinksThatCouldCarryThem) {
  const Profile profile = fitted({curve_on("A100", all_gather, 1, 8, 210e9), curve_on("A100", all_gather, 2, 8, 60e9)});
  EXPECT_NEAR(bus_rate(profile) / 60e9, 1, 0.005);
  EXPECT_NEAR(bus_rate(profile, {"cluster.nodes.0.nic_bandwidth=400Gb/s"}) / 60e9, 1, 0.005);
  EXPECT_THAT(result_of(profile, {}).assumed, Contains(HasSubstr("taken to have run over their NICs")));
  EXPECT_NEAR(bus_rate(profile, {"cluster.nodes.0.nic_bandwidth=10Gb/s"}) / 6e9, 1, 0.02);
  EXPECT_LT(bus_rate(profile, {"cluster.nodes.0.count=1", "cluster.nodes.0.interconnect=pcie"}), 32e9);
}

TEST(CurvesWithoutLinks, GiveGathersTheRingsRateAfterAnAllReduceOnTwoNodes) {
  const Profile profile = fitted({curve_on("A100", all_reduce, 2, 8, 175e9)});
  EXPECT_NEAR(bus_rate(profile, {"cluster.nodes.0.nics=8", "cluster.nodes.0.nic_bandwidth=null"}) / 175e9, 1, 0.05);
  EXPECT_NEAR(bus_rate(profile, {"cluster.nodes.0.nics=null", "cluster.nodes.0.nic_bandwidth=null"}) / 175e9, 1, 0.05);
}

TEST(CurvesWithoutLinks, AcrossNodesDoNotCarryPcieBeyondItsRate) {
  const Profile profile = fitted({curve_on("A100", all_gather, 2, 8, 90e9)});
  EXPECT_LT(bus_rate(profile, {"cluster.nodes.0.interconnect=pcie"}), 32e9);
}

/// The model's own all-reduce on two nodes, in which the sizes from 256 KiB to `last` take `factor` times as long.
Profile with_a_hump(Bytes last, double factor) {
  Measurement curve = curve_on("A100", all_reduce, 2, 8, 1);
  const Cluster cluster = read_cluster(field_of(site));
  const GroupShape shape = benchmark_shape(curve, cluster.groups[0], cluster);
  for (Sample& sample : curve.samples) {
    const bool in_hump = sample.bytes >= Bytes(256 * 1024) && sample.bytes <= last;
    sample.time = collective_cost(all_reduce, sample.bytes, shape).alone() * (in_hump ? factor : 1);
  }
  return fitted({curve}, site);
}

TEST(Humps, StayWithTheShapeThatShowedThem) {
  const Profile smooth = with_a_hump(Bytes(), 1);
  for (const auto& [last, factor] : {std::pair{mebibytes(1), 2.2}, {mebibytes(16), 2.2}, {mebibytes(2), 15.0}}) {
    const Profile humped = with_a_hump(last, factor);
    const auto slowdown_on = [&](int nodes) {
      const std::vector<std::string> settings{"collective.op=all_reduce", "collective.bytes=512KiB",
                                              fmt::format("cluster.nodes.0.count={}", nodes)};
      return points_of(humped, settings)[0].time / points_of(smooth, settings)[0].time;
    };
    EXPECT_NEAR(slowdown_on(2), factor, 0.01);
    EXPECT_NEAR(slowdown_on(32), 1, 0.1) << factor;
  }
}

/// Neighbours in pairs copy at the first rate, and the others at the second.
Measurement copies_on(const std::string& gpu, int devices, double paired, double others) {
  Measurement matrix{.kind = MeasurementKind::peer_copy, .gpus = {gpu}};
  for (int from = 0; from < devices; ++from) {
    for (int to = from + 1; to < devices; ++to)
      matrix.samples.push_back(
          {.between = std::array{from, to}, .rate = Bandwidth(from / 2 == to / 2 ? paired : others)});
  }
  return matrix;
}

GpuType calibrated(const std::string& gpu, const Profile& profile) {
  GpuType type = *catalogue::find_gpu(gpu);
  profile.apply_to(type);
  return type;
}

double nvlink_rate(const GpuType& gpu) { return gpu.link_bandwidth.value() * gpu.constants.link_share; }
double pcie_rate(const GpuType& gpu) { return gpu.pcie_bandwidth.value() * gpu.constants.pcie_share; }

TEST(Bridges, SetTheirCardsNvlinkAndNothingElse) {
  const std::string card = "A100-PCIe-80GB";
  const Measurement pair = copies_on(card, 2, 240e9, 0);
  const Profile profile = fitted({pair});
  EXPECT_NEAR(nvlink_rate(calibrated(card, profile)) / 240e9, 0.85, 0.001);
  EXPECT_EQ(pcie_rate(calibrated(card, profile)), pcie_rate(calibrated(card, {})));
  EXPECT_EQ(nvlink_rate(calibrated("A100-SXM4-80GB", profile)), nvlink_rate(calibrated("A100-SXM4-80GB", {})));
  EXPECT_EQ(interconnect_shown_by({&pair}, calibrated(card, {})), Interconnect::nvlink_pairs);
}

TEST(Bridges, ThatComeWithACardLeaveItsFamilyAlone) {
  const Profile profile = fitted({copies_on("H100 NVL", 4, 240e9, 45e9)});
  EXPECT_NEAR(nvlink_rate(calibrated("H100 NVL", profile)) / 240e9, 0.85, 0.001);
  EXPECT_NEAR(pcie_rate(calibrated("H100 NVL", profile)) / 45e9, 0.92, 0.001);
  EXPECT_EQ(nvlink_rate(calibrated("H100-SXM5-80GB", profile)), nvlink_rate(calibrated("H100-SXM5-80GB", {})));
}

TEST(Bridges, AreToldFromThePcieBetweenThem) {
  const Profile profile = fitted({copies_on("A40", 4, 48e9, 20e9)});
  EXPECT_NEAR(nvlink_rate(calibrated("A40", profile)) / 48e9, 0.85, 0.001);
  EXPECT_NEAR(pcie_rate(calibrated("A40", profile)) / 20e9, 0.92, 0.001);
  EXPECT_THAT(profile.notes, IsEmpty());
}

TEST(Bridges, ShowInACollectiveToo) {
  const GpuType card = calibrated("A40", fitted({curve_on("A40", all_reduce, 1, 2, 45e9)}));
  EXPECT_NEAR(nvlink_rate(card) / 45e9, 1, 0.05);
  EXPECT_EQ(pcie_rate(card), pcie_rate(calibrated("A40", {})));
}

TEST(Copies, OverDirectLinksAreAPartOfTheWhole) {
  EXPECT_NEAR(nvlink_rate(calibrated("A100", fitted({copies_on("A100", 4, 90e9, 90e9)}))) / 270e9, 0.85, 0.001);
}

TEST(Copies, OverSomeOfTheDirectLinksSetNothing) {
  EXPECT_THAT(fitted({copies_on("V100", 2, 48e9, 0)}).gpus, IsEmpty());
  EXPECT_THAT(fitted({copies_on("V100", 8, 48e9, 9e9)}).gpus, IsEmpty());
}

TEST(Copies, AreSharesOfTheLinksThatTheNodesHave) {
  const Profile profile = fitted({copies_on("A100", 8, 180e9, 180e9)},
                                 R"({"nodes": [{"gpu": "A100", "gpus": 8, "interconnect_bandwidth": "200GB/s"}]})");
  EXPECT_NEAR(setting_of<GpuConstants>(profile.gpus, "A100", "link_share"), 0.9 * 0.85, 0.001);
}

TEST(Copies, ThatNcclTimedAreNotDiscountedAgain) {
  for (const auto& [gpu, rate] : {std::pair{"A100", 220e9}, {"L40S", 20e9}}) {
    Measurement matrix = copies_on(gpu, 2, rate, 0);
    matrix.samples[0].bytes = mebibytes(128);
    const GpuType type = calibrated(gpu, fitted({matrix}));
    EXPECT_NEAR(std::max(nvlink_rate(type), pcie_rate(type)) / rate, 1, 0.001) << gpu;
  }
}

TEST(MixedGroups, SetTheConstantsOfNoKindAndApplyOnlyToThemselves) {
  Measurement curve = curve_on("A100", all_gather, 2, 8, 20e9);
  Measurement matrix = copies_on("A100", 2, 100e9, 0);
  curve.gpus = matrix.gpus = {"A100", "H100"};
  const Profile profile = fitted({curve, matrix});
  EXPECT_THAT(profile.gpus, IsEmpty());
  EXPECT_EQ(bus_rate(profile), bus_rate({}));
  const std::string other = R"(cluster.nodes.1={"gpu": "H100", "gpus": 8, "nics": 8, "nic_bandwidth": "100Gb/s"})";
  EXPECT_NEAR(bus_rate(profile, {"cluster.nodes.0.count=1", other}) / 20e9, 1, 0.01);
}

TEST(Fits, ListALogWithoutAGpuAsAssumed) {
  Measurement curve = curve_on("", all_gather, 1, 8, 200e9);
  curve.gpus.clear();
  Profile merged;
  merged.merge(read_profile(field_of(profile_text(fitted({curve})))));
  EXPECT_THAT(result_of(merged, {}).assumed, Contains(AllOf(HasSubstr("made-up.log"), HasSubstr("--gpu"))));
}

}  // namespace
}  // namespace gputwin::calibrate
