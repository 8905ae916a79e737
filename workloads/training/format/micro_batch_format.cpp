#include "workloads/training/format/micro_batch_format.hpp"

#include <algorithm>

#include "base/io/assumption_format.hpp"
#include "workloads/training/compiler/micro_batch.hpp"

namespace gputwin::inline workloads {
namespace {

/// Gives the memory of each stage's smallest GPU among pipelines of one depth.
std::vector<Bytes> stage_memory(std::span<const Pipeline> pipelines, const Cluster& cluster) {
  std::vector<Bytes> least(pipelines.front().stages.size(), Bytes::unlimited());
  for (const Pipeline& pipeline : pipelines) {
    for (std::size_t stage = 0; stage < least.size(); ++stage) {
      for (const GpuId gpu : pipeline.stages[stage].gpus)
        least[stage] = std::min(least[stage], cluster.type_of(gpu).usable_memory());
    }
  }
  return least;
}

int size_for(std::span<const Pipeline> pipelines, const Training& training, const Cluster& cluster) {
  return largest_micro_batch(training, pipelines.front(), stage_memory(pipelines, cluster)).value_or(1);
}

/// The size fits every type of GPU that can hold the job at all, so the order of the node groups does not matter.
int size_for_job(const Training& training, const Cluster& cluster) {
  const Pipeline& pipeline = training.plan.pipelines.front();
  std::optional<int> least;
  for (const GpuType& gpu : cluster.gpu_types) {
    if (!training.runs_on(gpu)) continue;
    const auto size = largest_micro_batch(training, pipeline, std::vector(pipeline.stages.size(), gpu.usable_memory()));
    if (size && (!least || *size < *least)) least = size;
  }
  return least.value_or(1);
}

/// Gives the pipelines that do not state a microbatch of their own.
std::vector<Pipeline*> open_pipelines(const Field& plan_field, Plan& plan) {
  const std::vector<Field> listed = plan.grid ? std::vector<Field>() : plan_field["pipelines"].items();
  std::vector<Pipeline*> open;
  for (std::size_t i = 0; i < plan.pipelines.size(); ++i) {
    if (plan.grid || !listed[i].has("micro_batch")) open.push_back(&plan.pipelines[i]);
  }
  return open;
}

}  // namespace

void choose_micro_batches(const Field& field, const Cluster& cluster, GpuChoice choice, Training& training) {
  if (field.has("micro_batch")) return;
  Plan& plan = training.plan;
  const std::vector<Pipeline*> open = open_pipelines(field.object_at("plan"), plan);
  if (std::ranges::all_of(open, [](const Pipeline* pipeline) { return pipeline->batch == 1; })) return;
  if (training.model.transformer() != nullptr) {
    assume(training.assumed, "micro_batch", R"(each pass of a transformer takes one sequence; give "micro_batch")");
    return;
  }
  if (plan.grid) {
    training.micro_batch = choice == GpuChoice::by_scheduler ? size_for_job(training, cluster)
                                                             : size_for(plan.pipelines, training, cluster);
  }
  for (Pipeline* pipeline : open)
    pipeline->micro_batch = plan.grid ? training.micro_batch : size_for({pipeline, 1}, training, cluster);
  assume(
      training.assumed, "micro_batch",
      R"(each pass of a layer list takes as much of a GPU's batch as fits and suits the pipeline; give "micro_batch")");
}

}  // namespace gputwin::inline workloads
