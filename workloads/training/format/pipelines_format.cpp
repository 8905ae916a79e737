#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "base/io/keys.hpp"
#include "base/io/ranges.hpp"
#include "base/limits.hpp"
#include "base/transformed.hpp"
#include "workloads/training/format/plan_format.hpp"
#include "workloads/training/plan_rules.hpp"

namespace gputwin::inline workloads {
namespace {

/// Turns names such as `fast-0:0-7` into GPUs, each at most once.
class GpuPicker {
 public:
  explicit GpuPicker(const Cluster& cluster) : cluster_(cluster), taken_(cluster.gpus.size()) {}

  [[nodiscard]] const Cluster& cluster() const { return cluster_; }

  void pick(const Field& field, std::vector<GpuId>& gpus) {
    const std::string text = field.text();
    const std::size_t colon = text.find(':');
    const NodePlace& node = find_node(field, text.substr(0, colon));
    const int count = cluster_.groups[node.group].gpus();
    if (count == 0) field.fail("this node has no GPU; name another");
    const std::string all = fmt::format("0-{}", count - 1);
    const auto slots = expand_numbers(colon == std::string::npos ? all : text.substr(colon + 1), limits::gpus_per_node);
    if (!slots) field.fail(R"(write a node and its slots, like "fast-0:0-3" or "fast-0:0,2")");
    for (const std::string& slot : *slots) {
      if (std::stoll(slot) >= count) field.fail(fmt::format("this node has slots {}; use those", all));
      const GpuId gpu = node.first_gpu + std::stoi(slot);
      if (taken_[gpu]) field.fail(fmt::format("{} is used twice; give each GPU one stage", cluster_.gpu_name(gpu)));
      taken_[gpu] = true;
      gpus.push_back(gpu);
    }
  }

 private:
  /// A node's own name goes before an equal host name. A picker that only writes needs no index.
  void index_nodes() {
    for (int node = 0; node < std::ssize(cluster_.nodes); ++node) nodes_.emplace(cluster_.node_name(node), node);
    for (int node = 0; node < std::ssize(cluster_.nodes); ++node) {
      const auto& hosts = cluster_.groups[cluster_.nodes[node].group].hosts;
      if (!hosts.empty()) nodes_.emplace(hosts[cluster_.nodes[node].index_in_group], node);
    }
  }

  const NodePlace& find_node(const Field& field, const std::string& name) {
    if (nodes_.empty()) index_nodes();
    if (const auto found = nodes_.find(name); found != nodes_.end()) return cluster_.nodes[found->second];
    std::vector<std::string> known;
    for (const NodeGroup& group : cluster_.groups) {
      if (group.count == 1) known.push_back(group.name + "-0");
      if (group.count > 1) known.push_back(fmt::format("{0}-0 to {0}-{1}", group.name, group.count - 1));
    }
    field.fail(fmt::format("no node has this name; use {}", printable(fmt::format("{}", fmt::join(known, ", ")), 200)));
  }

  const Cluster& cluster_;
  std::map<std::string, int> nodes_;
  std::vector<bool> taken_;
};

void read_stage_gpus(const Field& field, Stage& stage, GpuPicker& picker) {
  for (const Field& name : field.one_or_many()) picker.pick(name, stage.gpus);
  if (stage.gpus.empty()) field.fail("name at least one GPU, like \"fast-0:0\"");
}

const Keys<Stage, GpuPicker>& stage_keys() {
  using Row = Key<Stage, GpuPicker>;
  static const Keys<Stage, GpuPicker> keys(
      "stage",
      Row("gpus", schemas::one_or_many(takes::text().schema),
          R"(These GPUs, named like "fast-0:0-3", are the stage's tp x cp ranks, with tp varying fastest.)",
          {.required = true}, read_stage_gpus,
          [](const Stage& stage, const GpuPicker& picker) { return Json(picker.cluster().gpu_ranges(stage.gpus)); }),
      Row("layers", &Stage::layers, takes::integer(0, limits::layers), "The stage holds this many layers.",
          {.by_default = "all of them for a pipeline's only stage; other stages must give it"}));
  return keys;
}

void read_stages(const Field& field, Pipeline& pipeline, GpuPicker& picker) {
  for (const Field& item : field.items()) stage_keys().read(item, pipeline.stages.emplace_back(), picker);
  if (pipeline.stages.empty()) field.fail("list at least one stage");
}

Json write_stages(const Pipeline& pipeline, const GpuPicker& picker) {
  return transformed(pipeline.stages, [&](const Stage& stage) { return stage_keys().write(stage, picker); });
}

const Keys<Pipeline, GpuPicker>& pipeline_keys() {
  using Row = Key<Pipeline, GpuPicker>;
  static const Keys<Pipeline, GpuPicker> keys(
      "pipeline",
      Row("batch", &Pipeline::batch, takes::integer(1, limits::batch),
          "The pipeline takes this many sequences or samples of the global batch.", {.required = true}),
      Row("micro_batch", &Pipeline::micro_batch, takes::integer(1, limits::batch),
          "Each pass of the pipeline takes this many sequences or samples.", {.by_default = "the training's"}),
      Row("stages", schemas::with(schemas::list_of(stage_keys().schema()), "minItems", 1),
          "A microbatch goes through these stages in turn.", {.required = true}, read_stages, write_stages));
  return keys;
}

void check_ranks(const Field& field, const Stage& stage, const Training& training) {
  const int cp = training.plan.cp;
  if (std::ssize(stage.gpus) % cp != 0) field.fail(fmt::format("a stage has tp x cp GPUs; name a multiple of {}", cp));
  if (const auto problem = tensor_split_problem(training.model, training.plan.tp_of(stage)); !problem.empty())
    field.fail("a stage's GPUs are its tensor-parallel ranks, and " + problem);
}

/// Checks the stages against the model, all of which a lone stage holds by default.
void fit_stages(const Field& field, const Training& training, std::vector<Stage>& stages) {
  const std::vector<Field> items = field.items();
  const int model_layers = training.model.layers();
  std::int64_t layers = 0;
  for (std::size_t i = 0; i < items.size(); ++i) {
    check_ranks(items[i]["gpus"], stages[i], training);
    if (!items[i].has("layers")) {
      if (items.size() > 1) items[i].fail_at("layers", "this key is required where there are several stages; add it");
      stages[i].layers = model_layers;
    }
    layers += stages[i].layers;
  }
  if (layers != model_layers)
    field.fail(fmt::format("the stages hold {} layers; make them add up to the model's {}", layers, model_layers));
}

}  // namespace

std::vector<Pipeline> read_pipelines(const Field& field, const Training& training, const Cluster& cluster) {
  GpuPicker picker(cluster);
  std::vector<Pipeline> pipelines;
  for (const Field& item : field.items()) {
    Pipeline& pipeline = pipelines.emplace_back(Pipeline{.micro_batch = training.micro_batch});
    pipeline_keys().read(item, pipeline, picker);
    if (pipeline.batch % pipeline.micro_batch != 0) {
      item.fail_at("batch", fmt::format("this is no multiple of the micro_batch of {}; use {}", pipeline.micro_batch,
                                        nearest_multiples(pipeline.batch, pipeline.micro_batch)));
    }
    fit_stages(item["stages"], training, pipeline.stages);
  }
  if (pipelines.empty()) field.fail("list at least one pipeline");
  return pipelines;
}

Json write_pipelines(const std::vector<Pipeline>& pipelines, const Cluster& cluster) {
  const GpuPicker picker(cluster);
  return transformed(pipelines, [&](const Pipeline& pipeline) { return pipeline_keys().write(pipeline, picker); });
}

Schema pipelines_schema() { return schemas::with(schemas::list_of(pipeline_keys().schema()), "minItems", 1); }

}  // namespace gputwin::inline workloads
