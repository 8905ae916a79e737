#include <arpa/inet.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include <list>
#include <random>

#include "base/io/descriptor.hpp"
#include "base/io/files.hpp"
#include "base/process/command.hpp"
#include "tests/study/sweep/background.hpp"
#include "tests/support/support.hpp"

namespace gputwin::study {
namespace {
namespace fs = std::filesystem;

using testing::HasSubstr;

/// Finds two ports of the loopback address that are free at this moment.
std::array<int, 2> free_ports() {
  std::array<int, 2> ports{};
  std::list<Descriptor> sockets;
  for (int& port : ports) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    const int number = sockets.emplace_back(socket(AF_INET, SOCK_STREAM, 0)).number();
    auto* general = reinterpret_cast<sockaddr*>(&address);
    if (bind(number, general, size) == 0 && getsockname(number, general, &size) == 0) port = ntohs(address.sin_port);
  }
  return ports;
}

/// Slurm's daemons listen on the address of the host's name. This makes that loopback for this process and its
/// children, or returns false.
bool name_host_localhost() {
  constexpr std::string_view name = "localhost";
  return unshare(CLONE_NEWUTS) == 0 && sethostname(name.data(), name.size()) == 0;
}

/// Starts a cluster of one node with its own key, state and ports.
class Slurm : public testing::Test {
 protected:
  void SetUp() override {
    for (const char* program : {"/usr/sbin/munged", "/usr/sbin/slurmctld", "/usr/sbin/slurmd", "/usr/bin/sbatch"}) {
      if (!fs::exists(program)) GTEST_SKIP() << "no " << program << "; install slurm-wlm";
    }
    if (geteuid() != 0 || !name_host_localhost()) GTEST_SKIP() << "needs root and a UTS namespace, for Slurm's daemons";
    setenv("SLURM_CONF", scratch.write("slurm.conf", configuration()).c_str(), 1);
    start_munge();
    daemons_.emplace_front(std::vector<std::string>{"/usr/sbin/slurmctld", "-D", "-i"}, scratch.path("daemons.log"));
    daemons_.emplace_front(std::vector<std::string>{"/usr/sbin/slurmd", "-D"}, scratch.path("daemons.log"));
    ASSERT_TRUE(eventually([&] { return ask({"sinfo", "--noheader", "--format=%T"}) == "idle\n"; }))
        << read_text_file(scratch.path("daemons.log"));
  }

  void TearDown() override {
    if (daemons_.empty()) return;
    ask({"scancel", "--partition=test"});
    unsetenv("SLURM_CONF");
  }

  std::string ask(std::vector<std::string> words) {
    run_to_end({std::move(words), scratch.path(), "reply", "error"});
    return read_text_file(scratch.path("reply"));
  }

  Scratch scratch;

 private:
  [[nodiscard]] std::string configuration() const {
    const auto [controller, node] = free_ports();
    return fmt::format(R"(ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={1}
SlurmdPort={2}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={0}/munge.socket
StateSaveLocation={0}/state
SlurmdSpoolDir={0}/spool
SlurmctldPidFile={0}/slurmctld.pid
SlurmdPidFile={0}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,max_array_tasks=3
MaxArraySize=9
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 State=UNKNOWN
PartitionName=test Nodes=localhost Default=YES State=UP
)",
                       scratch.path(), controller, node);
  }

  void start_munge() {
    std::random_device random;
    std::string key;
    while (key.size() < 64) key += std::to_string(random());
    fs::permissions(scratch.write("munge.key", key), fs::perms::owner_read);
    std::vector<std::string> words{"/usr/sbin/munged", "--foreground", "--force"};
    for (const char* file : {"key", "pid", "seed"}) {
      words.push_back(fmt::format("--{0}-file={1}munge.{0}", file, scratch.path()));
    }
    words.push_back("--socket=" + scratch.path("munge.socket"));
    daemons_.emplace_front(words, scratch.path("daemons.log"));
    EXPECT_TRUE(eventually([&] { return fs::exists(scratch.path("munge.socket")); }));
  }

  std::list<Background> daemons_;
};

TEST_F(Slurm, RunsASweepAsAnArrayAndCollectsItAfterAKill) {
  const std::string scenario = scratch.write("job.json", R"({"cluster": {"nodes": [{"gpu": "A100", "gpus": 4}]},
                                                             "training": {"model": "gpt2", "global_batch": 16}})");
  const std::string folder = scratch.path("a 'b' $(c) %j");
  const auto command = [&](const std::string& degrees, const std::vector<std::string>& options) {
    // NOLINTNEXTLINE(misc-const-correctness): it is changed below
    std::vector<std::string> words{"sweep", scenario, "--vary", "training.plan.tp=" + degrees, "--seeds", "2"};
    words.insert(words.end(), options.begin(), options.end());
    return words;
  };

  const Outcome refused = run_gputwin(command("1", {"--out", folder, "--slurm", "--slurm-option=--partition=absent"}));
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("invalid partition"));

  // Four valid variants for an array of at most three tasks, held back until the sweep that submitted them is dead.
  {
    auto words = command("1,2,5", {"--out", folder, "--slurm", "--slurm-option=--hold"});
    words.insert(words.begin(), GPUTWIN_PROGRAM);
    const Background killed(words, scratch.path("killed.log"));
    ASSERT_TRUE(eventually([&] { return !ask({"squeue", "--noheader"}).empty(); }));
  }
  const std::string job(trimmed(ask({"squeue", "--noheader", "--format=%F"})));
  EXPECT_EQ(ask({"squeue", "--noheader", "--format=%K"}), "0-2\n");
  ask({"scontrol", "release", job});

  const Outcome collected = run_gputwin(command("1,2,5,4", {"--out", folder, "--slurm"}));
  EXPECT_EQ(collected.status, 1);
  EXPECT_THAT(collected.err, HasSubstr("2 ran, 4 done before, 2 failed"))
      << read_text_file(scratch.path("daemons.log"));
  EXPECT_EQ(run_gputwin(command("1,2,5,4", {"--out", scratch.path("local")})).out, collected.out);
  EXPECT_EQ(read_text_file(scratch.path("local/summary.csv")), read_text_file(folder + "/summary.csv"));
}

}  // namespace
}  // namespace gputwin::study
