#include "study/launch/recipe.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/io/quantity_text.hpp"
#include "base/transformed.hpp"
#include "study/launch/rules.hpp"
#include "workloads/training/plan.hpp"

namespace gputwin::study {
namespace {

LaunchRecipe framework_recipe(const Training& training, const Cluster& cluster) {
  const auto launcher = launcher_of(training.framework);
  if (launcher == Launcher::megatron) return megatron_recipe(training, cluster);
  if (launcher == Launcher::deepspeed) return deepspeed_recipe(training, cluster);
  return launcher == Launcher::torchrun ? torchrun_recipe(training, cluster) : nanotron_recipe(training);
}

Environment environment_for(const Training& training, const Cluster& cluster) {
  const Plan& plan = training.plan;
  const auto any_gpu = [&](const auto& test) { return std::ranges::any_of(plan.gpus(), test); };
  const bool splits_layers = traits_of(plan).widest_tp > 1;
  const bool before_blackwell =
      any_gpu([&](GpuId gpu) { return cluster.type_of(gpu).architecture != Architecture::blackwell; });
  const bool lacks_multicast = any_gpu([&](GpuId gpu) {
    return cluster.type_of(gpu).architecture < Architecture::hopper ||
           cluster.group_of(gpu).interconnect != Interconnect::nvswitch;
  });
  // CUDA would put the fastest cards first, whereas a node's slots follow the bus.
  Environment environment{{"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}};
  // With one connection a collective starts before the GEMM that is meant to hide it.
  if (training.framework.name == "megatron" || ((splits_layers || plan.cp > 1) && before_blackwell)) {
    environment.emplace_back("CUDA_DEVICE_MAX_CONNECTIONS", "1");
  }
  if (splits_layers && plan.overlap_tp && lacks_multicast) environment.emplace_back("UB_SKIPMC", "1");
  // Left alone, PyTorch's GEMMs avoid tf32, while cuDNN and Transformer Engine use it.
  if (training.precision == Precision::tf32) environment.emplace_back("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "1");
  if (training.precision == Precision::fp32) environment.emplace_back("NVIDIA_TF32_OVERRIDE", "0");
  return environment;
}

}  // namespace

std::vector<ReplicaWork> replica_work(const Training& training) {
  return transformed(training.plan.pipelines, [&](const Pipeline& pipeline) {
    return ReplicaWork{.batch = pipeline.batch,
                       .micro_batch = pipeline.micro_batch,
                       .accumulation_steps = pipeline.microbatches(),
                       .loss_weight = 1.0 * pipeline.batch * training.plan.dp() / training.global_batch};
  });
}

LaunchRecipe launch_recipe(const Training& training, const Cluster& cluster) {
  LaunchRecipe recipe = framework_recipe(training, cluster);
  recipe.environment = environment_for(training, cluster);
  if (training.checkpoint) {
    recipe.instructions.push_back(fmt::format("Save a checkpoint every {}.", to_text(training.checkpoint->interval)));
  }
  return recipe;
}

}  // namespace gputwin::study
