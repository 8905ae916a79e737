// In gputwin-rank-cpu a device is one thread of this processor. It uses OpenBLAS for products and MPI between ranks.

#include <cblas.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <fstream>

#include "base/io/quantity_text.hpp"
#include "base/transformed.hpp"
#include "real/cpu/mpi_network.hpp"
#include "real/cpu/sweeps.hpp"
#include "real/failure.hpp"
#include "real/launch/launcher.hpp"
#include "real/session/rendezvous.hpp"

namespace gputwin::real {
namespace {

/// Gives what follows the colon on the first line that begins with `key`.
std::string entry_of(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) return std::string(trimmed(line.substr(line.find(':') + 1)));
  }
  return "";
}

/// A container's limit may be far below what the machine has.
Bytes host_memory(std::string_view key) {
  const std::string entry = entry_of("/proc/meminfo", key);
  Bytes memory(1024 * parse_number(entry.substr(0, entry.find(' '))).value_or(0));
  for (const char* limit : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (const auto bytes = parse_number(trimmed(read_if_present(limit).value_or(""))))
      memory = std::min(memory, Bytes(*bytes));
  }
  return memory;
}

DeviceInfo describe_core() {
  const std::string model = entry_of("/proc/cpuinfo", "model name");
  return {.name = model.empty() ? "CPU" : model,
          .memory = host_memory("MemTotal"),
          .software = {
              {"openblas", openblas_get_config()}, {"openblas_core", openblas_get_corename()}, {"mpi", mpi_version()}}};
}

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(Heartbeat& heartbeat) : heartbeat_(heartbeat) { openblas_set_num_threads(1); }

  [[nodiscard]] DeviceInfo info() const override { return describe_core(); }
  [[nodiscard]] bool supports(Precision precision) const override { return precision == Precision::fp32; }
  /// A tile fits in the second-level cache of most cores.
  [[nodiscard]] Bytes score_tile() const override { return mebibytes(0.5); }
  [[nodiscard]] bool loads_kernels_lazily() const override { return false; }
  [[nodiscard]] Bytes free_memory() const override { return host_memory("MemAvailable"); }
  [[nodiscard]] Sensors sensors() const override { return {}; }

  Memory allocate(std::size_t bytes) override {
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
      throw RunFailure(fmt::format("cannot allocate {}", to_text(Bytes(static_cast<double>(bytes)))));
    return {static_cast<std::byte*>(memory), [bytes](std::byte* start) { munmap(start, bytes); }};
  }

  void upload(std::span<const std::byte> host, std::byte* to) override { std::ranges::copy(host, to); }
  void download(const std::byte* from, std::span<std::byte> host) override {
    std::copy_n(from, host.size(), host.begin());
  }

  void fill_random(std::byte* to, std::size_t elements, Precision /*precision*/, std::uint64_t seed) override {
    constexpr std::size_t piece = std::size_t{1} << 24U;
    for (std::size_t done = 0; done < elements; done += piece) {
      fill_uniform(reinterpret_cast<float*>(to) + done, std::min(piece, elements - done), seed * elements + done);
      heartbeat_.advance();
    }
  }

  void multiply(const Product& product, const std::byte* left, const std::byte* right, std::byte* result) override {
    const bool left_transposed = product.transposed == Transposed::left;
    const bool right_transposed = product.transposed == Transposed::right;
    const std::size_t batch = product.batch;
    for (std::size_t i = 0; i < batch; ++i) {
      cblas_sgemm(CblasRowMajor, left_transposed ? CblasTrans : CblasNoTrans,
                  right_transposed ? CblasTrans : CblasNoTrans, product.m, product.n, product.k, 1,
                  reinterpret_cast<const float*>(left) + product.left_elements() / batch * i,
                  left_transposed ? product.m : product.k,
                  reinterpret_cast<const float*>(right) + product.right_elements() / batch * i,
                  right_transposed ? product.k : product.n, 0,
                  reinterpret_cast<float*>(result) + product.result_elements() / batch * i, product.n);
      heartbeat_.advance();
    }
  }

  void sweep(const Sweep& sweep, const std::byte* in, std::byte* out) override {
    const auto* from = reinterpret_cast<const float*>(in);
    auto* to = reinterpret_cast<float*>(out);
    if (sweep.kind == Sweep::Kind::combine) combine(from, to, sweep.elements());
    if (sweep.kind == Sweep::Kind::softmax) softmax(from, to, sweep.rows, sweep.width);
    if (sweep.kind == Sweep::Kind::adam) adam_step(from, to, sweep.elements());
    heartbeat_.advance();
  }

  void restart_clock() override { marks_.restart(); }
  Mark mark() override {
    const Mark now = marks_.add();
    marks_.reach(now);
    return now;
  }
  void hold_until(Mark mark) override { await(mark); }
  void await(Mark mark) override {
    if (network_) network_->drive_until(mark);
  }
  [[nodiscard]] Seconds time_of(Mark mark) const override { return marks_.time_of(mark); }

  std::vector<Communicator*> connect(const std::vector<Group>& groups, Rendezvous& rendezvous) override {
    network_ = open_mpi_network({rendezvous.rank(), rendezvous.ranks()}, marks_, heartbeat_);
    return transformed(groups, [this](const Group& group) { return network_->join(group); });
  }
  void disconnect() override {
    if (network_) network_->close();
  }

 private:
  Heartbeat& heartbeat_;
  Marks marks_;
  std::unique_ptr<MpiNetwork> network_;
};

std::vector<DeviceInfo> list_cores() { return {describe_core()}; }
std::unique_ptr<Device> open_core(int /*ordinal*/, Heartbeat& heartbeat) {
  return std::make_unique<CpuDevice>(heartbeat);
}

}  // namespace
}  // namespace gputwin::real

int main(int argc, char** argv) {
  return gputwin::real::rank_main({argv + 1, argv + argc}, {gputwin::real::list_cores, gputwin::real::open_core});
}
