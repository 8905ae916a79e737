#include "calibrate/import/cluster_draft.hpp"
#include "core/error.hpp"
#include "core/format/cluster_format.hpp"
#include "tests/calibrate/samples.hpp"

namespace gputwin {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using enum CollectiveOp;

Measurement only_curve(const fs::path& path, const ImportHints& hints = {}) {
  const Findings findings = import_file(path, hints);
  EXPECT_EQ(findings.measurements.size(), 1);
  return findings.measurements.at(0);
}

TEST(NcclLogs, NameTheirCollectivesAndRanks) {
  const auto curves = import_file(sample("nccl-one-node.log")).measurements;
  ASSERT_EQ(curves.size(), 2);
  EXPECT_EQ(curves[0].op, all_reduce);
  EXPECT_EQ(curves[1].op, all_gather);
  EXPECT_EQ(curves[1].ranks, 4);
  EXPECT_EQ(curves[1].nodes, 1);
  EXPECT_THAT(curves[1].gpus, ElementsAre("H100-SXM5-80GB"));
  EXPECT_EQ(curves[0].samples.back().bytes, gibibytes(1));
  EXPECT_NEAR(curves[0].samples.back().time.value(), 15e-6 + 1.5 * (1 << 30) / 340e9, 1e-8);
}

TEST(NcclLogs, SurviveTagsDebugLinesAndWarmUp) {
  const Findings findings = import_file(sample("nccl-two-nodes.log"));
  const Measurement& curve = findings.measurements.at(0);
  EXPECT_THAT(curve.hosts, ElementsAre("g001", "g002"));
  ASSERT_EQ(curve.samples.size(), 11);
  EXPECT_EQ(curve.samples[0].flag, "warm-up");
  EXPECT_NEAR(curve.samples[5].time.value(), 46.12e-6, 1e-9);
  EXPECT_EQ(findings.network, NetworkKind::infiniband);
  EXPECT_EQ(findings.nodes.at(0).nics, 2);
  EXPECT_THAT(findings.notes, Contains(HasSubstr("all_reduce, from its columns")));
}

TEST(NcclLogs, SurviveAPrefixOnEveryLine) {
  const Scratch scratch;
  const std::string plain = read_text_file(sample("nccl-one-node.log"));
  const auto expected = import_file(sample("nccl-one-node.log")).measurements;
  for (const std::string prefix : {"g001: ", "2024-05-16T10:00:00.123456789Z ", "[pod/launcher/c] 10:00:00 "}) {
    std::string text = prefix;
    for (const char letter : plain) text += letter == '\n' ? "\n" + prefix : std::string(1, letter);
    const auto curves = import_file(scratch.write("run.log", text)).measurements;
    ASSERT_EQ(curves.size(), expected.size()) << prefix;
    EXPECT_EQ(curves[1].gpus, expected[1].gpus);
    EXPECT_EQ(curves[1].samples.size(), expected[1].samples.size());
    EXPECT_EQ(curves[1].samples.back().time, expected[1].samples.back().time);
  }
}

TEST(NcclLogs, JoinARunForEachSize) {
  const Measurement curve = only_curve(sample("nccl-run-per-size.log"));
  EXPECT_EQ(curve.op, broadcast);
  EXPECT_EQ(curve.samples.size(), 4);
}

TEST(NcclLogs, ShowTheirRanksInTheTable) {
  const Measurement curve = only_curve(sample("nccl-table-only.log"));
  EXPECT_EQ(curve.ranks, 16);
  EXPECT_EQ(curve.nodes, std::nullopt);
  EXPECT_EQ(only_curve(sample("nccl-table-only.log"), {.nodes = 4}).nodes, 4);
}

TEST(NcclLogs, AreNeverGuessedAt) {
  const std::string path = sample("nccl-two-ranks.log");
  EXPECT_THAT(refusal_of([&] { import_file(path); }),
              AllOf(HasSubstr("all_reduce or send_recv"), HasSubstr("--collective")));
  EXPECT_THAT(refusal_of([&] { import_file(path, {.collective = broadcast}); }), HasSubstr("line 2"));
  EXPECT_EQ(only_curve(path, {.collective = send_recv}).op, send_recv);
  const Scratch scratch;
  const Measurement named = only_curve(scratch.write("SendRecv.txt", read_text_file(path)));
  EXPECT_EQ(named.op, send_recv);
  EXPECT_TRUE(named.one_thread);
}

TEST(Imports, RefuseWithTheTrueCause) {
  const Scratch scratch;
  const auto refusal = [&](std::string_view text) {
    return refusal_of([&] { import_file(scratch.write("file", text)); });
  };
  EXPECT_THAT(refusal(read_text_file(sample("nccl-failed.log"))),
              AllOf(HasSubstr("line 5"), HasSubstr("the run failed")));
  EXPECT_THAT(refusal(R"(<graphs version="1"/>)"), HasSubstr("graph file"));
  EXPECT_THAT(refusal("<system version=\"1\">\n<cpu>\n</system>"), HasSubstr("line 3"));
  EXPECT_THAT(refusal("NodeName=g[3-1 CPUs=4"), HasSubstr("list of hosts"));
  EXPECT_THAT(refusal("dear diary"), HasSubstr("no kind of file"));
  EXPECT_THAT(refusal(""), HasSubstr("empty"));
}

TEST(Imports, RefuseOrReadEverySampleCutShort) {
  const Scratch scratch;
  int read = 0;
  for (const auto& file : fs::directory_iterator(sample(""))) {
    const std::string text = read_text_file(file.path());
    for (std::size_t length = 1; length < text.size(); length += text.size() / 25) {
      try {
        import_file(scratch.write("cut", text.substr(0, length)));
        ++read;
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), HasSubstr(scratch.path("cut")));
      }
    }
  }
  EXPECT_GT(read, 100);
}

TEST(Imports, ReadNodes) {
  const NodeFacts topology = import_file(sample("topo.txt")).nodes.at(0);
  EXPECT_EQ(topology.interconnect, Interconnect::nvlink);
  EXPECT_EQ(topology.nics, 2);
  EXPECT_EQ(topology.gpus_per_host_link, 2);
  const Findings list = import_file(sample("gpu-list.txt"));
  EXPECT_THAT(list.nodes.at(0).gpus, ElementsAre("A100-SXM4-40GB", "A100-SXM4-40GB"));
  EXPECT_THAT(list.notes, ElementsAre(HasSubstr("3g.20gb, 1g.5gb")));
  const NodeFacts dump = import_file(sample("nccl-topology.xml")).nodes.at(0);
  EXPECT_EQ(dump.interconnect, Interconnect::nvswitch);
  EXPECT_EQ(dump.nics, 1);
  EXPECT_EQ(dump.nic_bandwidth, gigabytes_per_second(50));
  const Findings peers = import_file(sample("p2p.txt"));
  EXPECT_EQ(peers.nodes.at(0).peer_to_peer, false);
  EXPECT_EQ(peers.measurements.at(1).samples.at(1).time, microseconds(13));
}

std::pair<Cluster, std::vector<std::string>> cluster_from(const std::vector<std::string>& names) {
  std::vector<fs::path> paths;
  paths.reserve(names.size());
  for (const std::string& name : names) paths.emplace_back(sample(name));
  const ClusterDraft draft = draft_cluster(import_files(paths, {}), {});
  return {read_cluster({draft.cluster, "draft"}), draft.assumptions};
}

TEST(ClusterDrafts, JoinWhatEachFileSays) {
  const auto [cluster, assumed] =
      cluster_from({"slurm.conf", "gres.conf", "topology.conf", "topo.txt", "nccl-two-nodes.log", "dcgm.prom"});
  ASSERT_EQ(cluster.gpu_count(), 20);
  const NodeGroup& first = cluster.groups.at(0);
  EXPECT_THAT(first.hosts, ElementsAre("g001", "g002", "g003", "g004"));
  EXPECT_EQ(cluster.type_of(0).name, "H100-SXM5-80GB");
  EXPECT_EQ(first.interconnect, Interconnect::nvlink);
  EXPECT_EQ(first.cpus, 64);
  EXPECT_EQ(first.memory, mebibytes(512000));
  EXPECT_THAT(first.partitions, ElementsAre("fast", "all"));
  EXPECT_EQ(cluster.group_of(19).cpus, 48);
  EXPECT_EQ(cluster.type_of(19).family, "A100");
  EXPECT_EQ(cluster.groups.size(), 3);
  EXPECT_EQ(cluster.network.nodes_per_leaf, 4);
  EXPECT_THAT(assumed, AllOf(Contains(HasSubstr("oversubscribed")), Contains(HasSubstr("--nic-bandwidth"))));
}

TEST(ClusterDrafts, KeepLikeNodesTogetherAndCountNoSlices) {
  const Scratch scratch;
  const std::string nodes =
      scratch.write("slurm.conf", "NodeName=g[001-004] Procs=32 Gres=gpu:h100:4,gpu:h100_1g.10gb:7");
  const Cluster cluster =
      read_cluster({draft_cluster(import_files({nodes, sample("nccl-two-nodes.log")}, {}), {}).cluster, "draft"});
  ASSERT_EQ(cluster.groups.size(), 1);
  EXPECT_EQ(cluster.gpu_count(), 16);
  EXPECT_EQ(cluster.groups[0].cpus, 32);
  EXPECT_EQ(cluster.groups[0].nic_bandwidth, gigabytes_per_second(50));
}

TEST(ClusterDrafts, KeepApartTypesThatSlurmNamesDifferently) {
  const Scratch scratch;
  const Import import = import_files({scratch.write("slurm.conf",
                                                    "NodeName=p1 Gres=gpu:a100_80gb_pcie:2\n"
                                                    "NodeName=p2 Gres=gpu:a100:2 State=FUTURE\n")},
                                     {});
  const ClusterDraft draft = draft_cluster(import, {});
  EXPECT_EQ(read_cluster({draft.cluster, "draft"}).groups.size(), 2);
  EXPECT_THAT(draft.assumptions, Contains(HasSubstr("the A100 is taken to be")));
  EXPECT_THAT(import.profile.notes, Contains(HasSubstr("line 2: these future nodes are counted")));
}

TEST(ClusterDrafts, TakeTheNodesOfALogWithoutRanksFromTheOptions) {
  const ImportHints hints{.gpu = "H100-SXM5-80GB", .nodes = 2};
  const Import import = import_files({sample("nccl-table-only.log")}, hints);
  const Cluster cluster = read_cluster({draft_cluster(import, hints).cluster, "draft"});
  EXPECT_EQ(cluster.nodes.size(), 2);
  EXPECT_EQ(cluster.gpu_count(), import.profile.measurements.at(0).ranks);
}

TEST(Imports, DoNotCountTheTurnsOfALoopAsGpus) {
  const Scratch scratch;
  const std::string once =
      "timestamp, name, power.draw [W]\n2024/05/16 10:00:00.100, NVIDIA A40, 30 W\n"
      "2024/05/16 10:00:00.104, NVIDIA A40, 31 W\n";
  EXPECT_EQ(import_file(scratch.write("once.csv", once)).nodes.at(0).gpus.size(), 2);
  const std::string loop = scratch.write("loop.csv", once + "2024/05/16 10:00:01.107, NVIDIA A40, 30 W\n");
  EXPECT_THAT(refusal_of([&] { import_file(loop); }), AllOf(HasSubstr("line 4"), HasSubstr("query the index")));
}

TEST(ClusterDrafts, DescribeAGpuThatTheCatalogueLacks) {
  const auto [cluster, assumed] = cluster_from({"query.csv"});
  const GpuType& gpu = cluster.type_of(1);
  EXPECT_EQ(gpu.name, "NVIDIA GeForce RTX 4070");
  EXPECT_EQ(gpu.memory, mebibytes(12282));
  EXPECT_NEAR(gpu.pcie_bandwidth.value(), 15.75e9, 1e8);
  EXPECT_EQ(cluster.groups[0].power_limit, Watts(180));
  EXPECT_THAT(assumed, Contains(HasSubstr("rates of the RTX-4090")));
  EXPECT_THAT(refusal_of([] { cluster_from({"topo.txt"}); }), HasSubstr("--gpu"));
}

class PublicFiles : public testing::Test {
 protected:
  void SetUp() override {
    if (!fs::exists(path(""))) GTEST_SKIP() << "no " << path("");
  }
  static fs::path path(const std::string& name) { return shared_path("data/fabric/" + name); }
};

TEST_F(PublicFiles, AllImportButThoseThatDescribeNoHardware) {
  std::vector<std::string> refused;
  for (const char* folder : {"nccl-tests", "nvidia-smi", "nvidia-smi-topo", "nccl-topo-xml", "nvbandwidth",
                             "p2p-bandwidth-latency", "dcgm-exporter"}) {
    for (const auto& file : fs::recursive_directory_iterator(path(folder))) {
      try {
        if (file.is_regular_file()) import_file(file.path());
      } catch (const InputError&) {
        refused.push_back(file.path().filename());
      }
    }
  }
  EXPECT_THAT(refused, testing::UnorderedElementsAre("aws_g5.48xl.xml", "azure_ncv4_graph.xml"));
}

TEST_F(PublicFiles, GiveTheValuesThatTheyShow) {
  const Measurement large = only_curve(path("nccl-tests/ndv4-a100-ib/all_reduce_128ranks.log"));
  EXPECT_EQ(large.nodes, 16);
  EXPECT_EQ(large.samples.at(0).flag, "warm-up");
  EXPECT_DOUBLE_EQ(large.samples.at(1).time.value(), 102.7e-6);
  EXPECT_EQ(only_curve(path("nccl-tests/p5-h100-efa/all_reduce_002nodes.log")).ranks, 16);
  EXPECT_EQ(only_curve(path("nccl-tests/a100x8-superbench/alltoall.log")).op, all_to_all);
  EXPECT_EQ(only_curve(path("nccl-tests/a100x4-single/sendrecv.log")).op, send_recv);
  EXPECT_EQ(import_file(path("nccl-tests/p4d-a100-efa/all_reduce_002nodes.log")).network, NetworkKind::efa);
  EXPECT_THAT(import_file(path("nccl-tests/v100x12-sxm3/five_collectives.log")).notes, Contains(HasSubstr("FAILED")));
  const auto node = [](const std::string& name) { return import_file(path(name)).nodes.at(0); };
  EXPECT_EQ(node("nvidia-smi-topo/b200x8_nics.txt").interconnect, Interconnect::nvswitch);
  EXPECT_EQ(node("nvidia-smi-topo/dgx1_v100_cubemesh.txt").interconnect, Interconnect::nvlink);
  EXPECT_EQ(node("nvidia-smi-topo/dgx1_v100_cubemesh.txt").nics, 4);
  EXPECT_EQ(node("nvidia-smi-topo/pcie_4gpu_sys.txt").interconnect, Interconnect::pcie);
  EXPECT_EQ(node("nvidia-smi/rtx4080s_query_gpu.csv").gpu_memory, mebibytes(16376));
  EXPECT_EQ(node("nccl-topo-xml/azure_ndv4.xml").nics, 8);
  EXPECT_EQ(node("nvbandwidth/readme_d2d_8gpu.txt").gpus.size(), 8);
  const auto first_sample = [](const std::string& name) {
    return import_file(path(name)).measurements.at(0).samples.at(0);
  };
  EXPECT_EQ(first_sample("p2p-bandwidth-latency/rtx6000ada_full.txt").rate, gigabytes_per_second(26.33));
  EXPECT_EQ(first_sample("dcgm-exporter/a100_docs.prom").power, Watts(409.692));
}

}  // namespace
}  // namespace gputwin
