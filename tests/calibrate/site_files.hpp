#pragma once

#include <fmt/format.h>

#include "calibrate/import/import.hpp"
#include "hardware/format/cluster_format.hpp"
#include "tests/calibrate/samples.hpp"
#include "workloads/parts_in_use.hpp"

namespace gputwin::calibrate {

/// By their names, the texts of the files of a made-up site.
using SiteFiles = std::vector<std::pair<std::string, std::string>>;

inline std::vector<std::filesystem::path> saved(const SiteFiles& files, const Scratch& scratch) {
  std::vector<std::filesystem::path> paths;
  for (const auto& [name, text] : files) {
    paths.emplace_back(scratch.path(name));
    write_file(paths.back(), text);
  }
  return paths;
}

inline Cluster drafted_from(const std::vector<std::filesystem::path>& paths, const ImportHints& hints = {}) {
  return read_cluster({draft_cluster(import_files(paths, hints), hints), "draft"});
}

inline Cluster drafted(const SiteFiles& files, const ImportHints& hints = {}) {
  const Scratch scratch;
  return drafted_from(saved(files, scratch), hints);
}

inline auto mentions(const std::string& text) { return testing::Contains(testing::HasSubstr(text)); }

/// As `nvidia-smi -L` prints it, with `below` under each GPU.
inline std::string gpu_list(std::string_view name, int gpus, std::string_view node = "a", std::string_view below = "") {
  std::string text;
  for (int gpu = 0; gpu < gpus; ++gpu)
    text += fmt::format("GPU {0}: {1} (UUID: GPU-{2}{0})\n{3}", gpu, name, node, below);
  return text;
}

/// `figures` are the name, the compute capability and the mebibytes of each GPU.
inline std::string gpu_query(std::string_view figures, int gpus) {
  std::string text = "index, name, compute_cap, memory.total [MiB]\n";
  for (int gpu = 0; gpu < gpus; ++gpu) text += fmt::format("{}, {} MiB\n", gpu, figures);
  return text;
}

/// As `nvidia-smi topo -m` prints it, with `cell` between the GPUs of each set of `joined`.
inline std::string topology(int gpus, std::string_view cell, int joined = 1024) {
  std::string text;
  for (int gpu = 0; gpu < gpus; ++gpu) text += fmt::format("\tGPU{}", gpu);
  text += "\tCPU Affinity\n";
  for (int row = 0; row < gpus; ++row) {
    text += fmt::format("GPU{}", row);
    for (int column = 0; column < gpus; ++column) {
      const std::string_view path = row / joined == column / joined ? cell : "SYS";
      text += fmt::format("\t{}", row == column ? "X" : path);
    }
    text += "\t0-7\n";
  }
  return text;
}

/// A run of nccl-tests whose bus bandwidth nears 40 GB/s.
struct MadeUpRun {
  std::string program = "all_reduce";
  int nodes = 1;
  int per_node = 8;
  bool round_robin = false;

  [[nodiscard]] int ranks() const { return nodes * per_node; }

  [[nodiscard]] std::string rank_line(int rank) const {
    return fmt::format("#  Rank {:2} Group  0 Pid 77 on n{:03} device {:2} [0x10] NVIDIA A100-SXM4-40GB\n", rank,
                       round_robin ? rank % nodes : rank / per_node, round_robin ? rank / nodes : rank % per_node);
  }

  [[nodiscard]] std::string rows() const {
    const bool gathers = program == "all_gather";
    const bool rooted = program == "broadcast";
    const double passes = gathers ? 1 : 2;
    const double factor = rooted ? 1 : passes * (ranks() - 1) / ranks();
    std::string text;
    for (std::int64_t bytes = ranks() << 12; bytes < std::int64_t{4} << 30; bytes *= 4) {
      const double time = 31.7 + factor * static_cast<double>(bytes) / 40e3;
      const double rate = static_cast<double>(bytes) / time / 1e3;
      const std::string half = fmt::format("{:.{}f} {:.2f} {:.2f} 0", time, time < 1e4 ? 1 : 0, rate, rate * factor);
      text += fmt::format("{0} {1} float {2} {3} {4} {4}\n", bytes, bytes / 4 / (gathers ? ranks() : 1),
                          gathers || rooted ? "none" : "sum", rooted ? 0 : -1, half);
    }
    return text;
  }

  /// The log with the Rank lines that `kept` picks.
  [[nodiscard]] std::string log(const std::function<bool(int)>& kept = [](int /*rank*/) { return true; }) const {
    std::string text = fmt::format("# Collective test starting: {}_perf\n", program);
    for (int rank = 0; rank < ranks(); ++rank) text += kept(rank) ? rank_line(rank) : "";
    return text + "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n" + rows() +
           "# Out of bounds values : 0 OK\n";
  }

  [[nodiscard]] std::string table() const {
    return log([](int /*rank*/) { return false; });
  }
};

}  // namespace gputwin::calibrate
