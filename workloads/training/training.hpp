#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/assumption.hpp"
#include "hardware/cost/kernel.hpp"
#include "hardware/framework.hpp"
#include "workloads/model/model.hpp"
#include "workloads/training/checkpoint.hpp"
#include "workloads/training/plan.hpp"

namespace gputwin::inline workloads {

enum class Optimizer : std::uint8_t { adamw, adamw_8bit, sgd };
inline constexpr auto optimizer_names = std::to_array<std::string_view>({"adamw", "adamw-8bit", "sgd"});
constexpr const auto& names_of(Optimizer /*kind*/) { return optimizer_names; }

/// Gives the size of the optimizer's moments for one weight. SGD has one, its momentum.
constexpr Bytes moment_size(Optimizer optimizer) {
  if (optimizer == Optimizer::adamw) return Bytes(8);
  return Bytes(optimizer == Optimizer::sgd ? 4 : 2);
}

/// A measured time that replaces the estimate, tensor-parallel traffic included.
struct LayerTiming {
  std::string gpu;
  int tp = 1;
  int micro_batch = 1;
  LayerPart part = LayerPart::block;
  Seconds forward;
  Seconds backward;
  /// The row applies only to a training with the same of these three.
  int sequence_length = 1;
  int cp = 1;
  Precision precision = Precision::bf16;
};

struct Training {
  Model model;
  /// This is 1 for a layer list.
  int sequence_length = 1;
  int global_batch = 1;
  int micro_batch = 1;
  Precision precision = Precision::bf16;
  Precision gradient_precision = Precision::bf16;
  Attention attention = Attention::automatic;
  Framework framework;
  Optimizer optimizer = Optimizer::adamw;
  /// A rank of 0 trains every weight.
  int lora_rank = 0;
  /// The whole run takes this many steps.
  std::optional<std::int64_t> steps;
  std::optional<Checkpoint> checkpoint;
  /// This column of the cluster's slowdowns applies.
  std::string job_class;
  Plan plan;
  std::vector<LayerTiming> layer_profile;
  Assumptions assumed;

  /// Finds the row of `layer_profile` for this GPU, by its name or else its family. It gives null if there is none.
  [[nodiscard]] const LayerTiming* timing_for(const GpuType& gpu, int tp, int batch, LayerPart part) const;
  /// Says whether the framework has this kernel for the GPU, in the training's precision.
  [[nodiscard]] bool has_attention(Attention kernel, const GpuType& gpu) const;
  /// Gives the kernel that the GPU runs, which is never `automatic`.
  [[nodiscard]] Attention attention_on(const GpuType& gpu) const;
  /// Says whether the GPU has both the precision and the attention kernel.
  [[nodiscard]] bool runs_on(const GpuType& gpu) const;
};

}  // namespace gputwin::inline workloads
