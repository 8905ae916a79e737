#include "workloads/training/compiler/compile.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "workloads/training/compiler/role.hpp"
#include "workloads/training/compiler/wiring.hpp"
#include "workloads/training/program.hpp"
#include "workloads/training/sharding.hpp"

namespace gputwin::inline workloads {
namespace {

/// One way of cutting the model into stages, which any number of pipelines may share.
struct Cut {
  /// Only `chunks` and `weight_groups` are filled in.
  std::vector<StageSpec> stages;
  std::vector<int> stage_of_unit;
  /// Each stage has taken this many slots for weights so far.
  std::vector<int> slots_used;
};

Cut make_cut(const Training& training, const Pipeline& pipeline) {
  Cut cut{.stages = std::vector<StageSpec>(pipeline.depth()),
          .stage_of_unit = std::vector<int>(unit_count(training.model)),
          .slots_used = std::vector<int>(pipeline.depth())};
  int stage = 0;
  for (const UnitRange& range : cut_units(training.model, pipeline, training.plan.virtual_stages)) {
    cut.stages[stage].chunks.push_back(range);
    std::fill(cut.stage_of_unit.begin() + range.first, cut.stage_of_unit.begin() + range.end, stage);
    stage = (stage + 1) % pipeline.depth();
  }
  return cut;
}

/// Gives what tells the roles of one plan apart. The rest of a stage's spec follows from its cut or from the plan.
auto role_key(int cut, const StageSpec& spec) {
  return std::tuple(cut, spec.stage, spec.shape.tp, spec.shape.micro_batch, spec.shape.fused_attention,
                    spec.microbatches, spec.connections_before, spec.connections_after, spec.reads_storage);
}
using RoleKey = decltype(role_key(0, {}));

class Compiler {
 public:
  Compiler(const Training& training, const Cluster& cluster)
      : training_(training), cluster_(cluster), plan_(training.plan), wiring_(training, cluster, program_) {}

  Program run() {
    find_cuts();
    if (plan_.dp() * plan_.cp > 1) connect_weights();
    assign_roles();
    program_.model_flops =
        training_.model.training_flops(training_.sequence_length, training_.lora_rank) * training_.global_batch;
    return std::move(program_);
  }

 private:
  void find_cuts() {
    std::map<std::vector<int>, int> known;
    for (const Pipeline& pipeline : plan_.pipelines) {
      std::vector<int> layers;
      layers.reserve(pipeline.stages.size());
      for (const Stage& stage : pipeline.stages) layers.push_back(stage.layers);
      const auto [cut, is_new] = known.try_emplace(layers, cuts_.size());
      if (is_new) cuts_.push_back(make_cut(training_, pipeline));
      cut_of_pipeline_.push_back(cut->second);
    }
  }

  /// Units that lie on the same stages in every pipeline share a channel.
  void connect_weights() {
    std::map<std::vector<int>, std::vector<WeightGroup>> known;
    for (int unit = 0; unit < unit_count(training_.model); ++unit) {
      std::vector<int> stages;
      stages.reserve(cuts_.size());
      for (const Cut& cut : cuts_) stages.push_back(cut.stage_of_unit[unit]);
      const auto [groups, is_new] = known.try_emplace(stages);
      if (is_new) groups->second = connect_stages(stages);
      for (std::size_t i = 0; i < cuts_.size(); ++i) cuts_[i].stages[stages[i]].weight_groups[unit] = groups->second[i];
    }
  }

  /// Takes a stage for each cut, and returns how that stage reaches the new channel.
  std::vector<WeightGroup> connect_stages(const std::vector<int>& stages) {
    std::vector<WeightGroup> groups(cuts_.size());
    for (std::size_t i = 0; i < cuts_.size(); ++i) {
      int& used = cuts_[i].slots_used[stages[i]];
      groups[i].slot = slot::weights + used;
      ++used;
    }
    std::vector<int> workers;
    std::vector<int> slots;
    for (int pipeline = 0; pipeline < plan_.dp(); ++pipeline) {
      workers.push_back(wiring_.worker_of(pipeline, stages[cut_of_pipeline_[pipeline]]));
      slots.push_back(groups[cut_of_pipeline_[pipeline]].slot);
    }
    const int rings = wiring_.connect_copies(workers, slots);
    for (WeightGroup& group : groups) group.rings = rings;
    return groups;
  }

  /// The GPUs of a stage share one program, so one without a fused kernel makes all of them keep the scores.
  [[nodiscard]] bool fuses_attention(const std::vector<GpuId>& gpus) const {
    return std::ranges::none_of(
        gpus, [&](GpuId gpu) { return training_.attention_on(cluster_.type_of(gpu)) == Attention::standard; });
  }

  void assign_roles() {
    const int most_microbatches = std::ranges::max(plan_.pipelines, {}, &Pipeline::microbatches).microbatches();
    const bool all_deep = std::ranges::all_of(plan_.pipelines, [](const Pipeline& other) { return other.depth() > 1; });
    std::map<RoleKey, int> known;
    for (Worker& worker : program_.workers) {
      const Pipeline& pipeline = plan_.pipelines[worker.pipeline];
      const int depth = pipeline.depth();
      const auto connections = [&](int other) {
        return static_cast<int>(std::max(worker.gpus.size(), pipeline.stages[other % depth].gpus.size()));
      };
      const int cut = cut_of_pipeline_[worker.pipeline];
      StageSpec spec{
          .stage = worker.stage,
          .depth = depth,
          .shape = {plan_.tp_of(pipeline.stages[worker.stage]), pipeline.micro_batch, fuses_attention(worker.gpus)},
          .microbatches = pipeline.microbatches(),
          .rounds = shards_gradients_at(plan_.zero) ? most_microbatches : pipeline.microbatches(),
          .connections_before = connections(worker.stage + depth - 1),
          .connections_after = connections(worker.stage + 1),
          .reads_storage = worker.channels[slot::input] != Worker::no_channel,
          .all_copy_embeddings = all_deep};
      const auto [role, is_new] = known.try_emplace(role_key(cut, spec), program_.roles.size());
      worker.role = role->second;
      if (!is_new) continue;
      spec.chunks = cuts_[cut].stages[worker.stage].chunks;
      spec.weight_groups = cuts_[cut].stages[worker.stage].weight_groups;
      program_.roles.push_back(make_role(training_, spec));
    }
  }

  const Training& training_;
  const Cluster& cluster_;
  const Plan& plan_;
  Program program_;
  Wiring wiring_;
  std::vector<Cut> cuts_;
  std::vector<int> cut_of_pipeline_;
};

}  // namespace

Program compile(const Training& training, const Cluster& cluster) { return Compiler(training, cluster).run(); }

}  // namespace gputwin::inline workloads
