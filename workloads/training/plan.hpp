#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "hardware/cluster.hpp"

namespace gputwin::inline workloads {

enum class Schedule : std::uint8_t { one_f_one_b, gpipe, interleaved, zero_bubble };
inline constexpr auto schedule_names = std::to_array<std::string_view>({"1f1b", "gpipe", "interleaved", "zero-bubble"});
constexpr const auto& names_of(Schedule /*kind*/) { return schedule_names; }

enum class Recompute : std::uint8_t { none, selective, full };
inline constexpr auto recompute_names = std::to_array<std::string_view>({"none", "selective", "full"});
constexpr const auto& names_of(Recompute /*kind*/) { return recompute_names; }

struct Stage {
  /// Tensor-parallel rank varies fastest, then context-parallel rank.
  std::vector<GpuId> gpus;
  int layers = 0;
};

/// One data-parallel replica.
struct Pipeline {
  int batch = 1;
  int micro_batch = 1;
  std::vector<Stage> stages;

  [[nodiscard]] int microbatches() const { return batch / micro_batch; }
  [[nodiscard]] int depth() const { return static_cast<int>(stages.size()); }
};

/// The short form of a plan whose pipelines are all alike.
struct Grid {
  int tp = 1;
  int dp = 1;
  std::vector<int> stage_layers;
};

struct Plan {
  /// Always filled in; from `grid` where there is one.
  std::vector<Pipeline> pipelines;
  std::optional<Grid> grid;
  int cp = 1;
  int ep = 1;
  int zero = 0;
  bool sequence_parallel = false;
  Schedule schedule = Schedule::one_f_one_b;
  int virtual_stages = 1;
  Recompute recompute = Recompute::none;
  bool overlap_tp = false;
  bool overlap_dp = false;

  [[nodiscard]] int dp() const { return static_cast<int>(pipelines.size()); }
  [[nodiscard]] int tp_of(const Stage& stage) const { return static_cast<int>(stage.gpus.size()) / cp; }
  [[nodiscard]] std::vector<GpuId> gpus() const;
};

/// Shares that differ by at most one. The last part gets the fewer first, then the first, then those before the last.
std::vector<int> even_split(int layers, int parts);

/// Ranks take GPUs 0, 1, 2, ... with tp varying fastest, then cp, dp and pp.
std::vector<Pipeline> lay_out(const Grid& grid, int cp, int global_batch, int micro_batch);

}  // namespace gputwin::inline workloads
