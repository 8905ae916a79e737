#include "workloads/training/format/pipelines_format.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "base/io/ranges.hpp"
#include "base/limits.hpp"
#include "workloads/training/plan_rules.hpp"

namespace gputwin::inline workloads {
namespace {

/// Turns names such as `fast-0:0-7` into GPUs, each at most once.
class GpuPicker {
 public:
  explicit GpuPicker(const Cluster& cluster) : cluster_(cluster), taken_(cluster.gpus.size()) {
    for (int node = 0; node < std::ssize(cluster.nodes); ++node) nodes_.emplace(cluster.node_name(node), node);
    for (int node = 0; node < std::ssize(cluster.nodes); ++node) {
      const auto& hosts = cluster.groups[cluster.nodes[node].group].hosts;
      if (!hosts.empty()) nodes_.emplace(hosts[cluster.nodes[node].index_in_group], node);
    }
  }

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
  [[nodiscard]] const NodePlace& find_node(const Field& field, const std::string& name) const {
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

std::vector<Stage> read_stages(const Field& field, const Model& model, int cp, GpuPicker& picker) {
  const auto items = field.items();
  if (items.empty()) field.fail("list at least one stage");
  std::vector<Stage> stages;
  std::int64_t layers = 0;
  for (const Field& item : items) {
    item.allow({"gpus", "layers"});
    Stage& stage = stages.emplace_back();
    for (const Field& gpus : item["gpus"].one_or_many()) picker.pick(gpus, stage.gpus);
    if (stage.gpus.empty()) item.fail_at("gpus", "name at least one GPU, like \"fast-0:0\"");
    const int ranks = static_cast<int>(stage.gpus.size());
    if (ranks % cp != 0) item.fail_at("gpus", fmt::format("a stage has tp x cp GPUs; name a multiple of {}", cp));
    if (const auto problem = tensor_split_problem(model, ranks / cp); !problem.empty()) {
      item.fail_at("gpus", "a stage's GPUs are its tensor-parallel ranks, and " + problem);
    }
    stage.layers =
        items.size() == 1 && !item.has("layers") ? model.layers() : item["layers"].integer(0, limits::layers);
    layers += stage.layers;
  }
  if (layers != model.layers()) {
    field.fail(fmt::format("the stages hold {} layers; make them add up to the model's {}", layers, model.layers()));
  }
  return stages;
}

}  // namespace

std::vector<Pipeline> read_pipelines(const Field& field, const Training& training, const Cluster& cluster) {
  GpuPicker picker(cluster);
  std::vector<Pipeline> pipelines;
  for (const Field& item : field.items()) {
    item.allow({"batch", "micro_batch", "stages"});
    Pipeline pipeline{.batch = item["batch"].integer(1, limits::batch), .micro_batch = training.micro_batch};
    item.read("micro_batch", pipeline.micro_batch, 1, limits::batch);
    if (pipeline.batch % pipeline.micro_batch != 0) {
      item.fail_at("batch", fmt::format("this is no multiple of the micro_batch of {}; use {}", pipeline.micro_batch,
                                        nearest_multiples(pipeline.batch, pipeline.micro_batch)));
    }
    pipeline.stages = read_stages(item["stages"], training.model, training.plan.cp, picker);
    pipelines.push_back(std::move(pipeline));
  }
  if (pipelines.empty()) field.fail("list at least one pipeline");
  return pipelines;
}

Json write_pipelines(const std::vector<Pipeline>& pipelines, const Cluster& cluster) {
  Json json = Json::array();
  for (const Pipeline& pipeline : pipelines) {
    Json stages = Json::array();
    for (const Stage& stage : pipeline.stages) {
      stages.push(Json::object({{"gpus", cluster.gpu_ranges(stage.gpus)}, {"layers", stage.layers}}));
    }
    json.push(Json::object({{"batch", pipeline.batch}, {"micro_batch", pipeline.micro_batch}, {"stages", stages}}));
  }
  return json;
}

}  // namespace gputwin::inline workloads
