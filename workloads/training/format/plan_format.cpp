#include "workloads/training/format/plan_format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/limits.hpp"
#include "workloads/training/format/pipelines_format.hpp"
#include "workloads/training/plan_rules.hpp"

namespace gputwin::inline workloads {
namespace {

void read_schedule(const Field& field, Plan& plan) {
  field.read("schedule", plan.schedule);
  if (plan.schedule == Schedule::interleaved) plan.virtual_stages = 2;
  field.read("virtual_stages", plan.virtual_stages, plan.virtual_stages, limits::layers);
  if (plan.virtual_stages == 1) return;
  if (plan.schedule == Schedule::gpipe || plan.schedule == Schedule::zero_bubble) {
    field.fail_at("schedule", R"(virtual stages need the "interleaved" schedule; use that, or 1 virtual stage)");
  }
  plan.schedule = Schedule::interleaved;
}

Plan read_options(const Field& field, const Framework& framework) {
  field.allow({"tp", "cp", "pp", "dp", "ep", "zero", "sequence_parallel", "schedule", "virtual_stages", "recompute",
               "overlap", "stage_layers", "pipelines"});
  Plan plan;
  plan.zero = framework.zero;
  plan.overlap_dp = framework.overlap_dp;
  field.read("cp", plan.cp, 1, limits::gpus);
  field.read("ep", plan.ep, 1, limits::gpus);
  field.read("zero", plan.zero, 0, 3);
  field.read("sequence_parallel", plan.sequence_parallel);
  field.read("recompute", plan.recompute);
  read_schedule(field, plan);
  if (const auto overlap = field.find("overlap")) {
    overlap->allow({"tp", "dp"});
    overlap->read("tp", plan.overlap_tp);
    overlap->read("dp", plan.overlap_dp);
  }
  return plan;
}

std::vector<int> read_stage_layers(const Field& field, int layers) {
  int pp = 1;
  const auto listed = field.find("stage_layers");
  if (!listed) {
    field.read("pp", pp, 1, limits::layers);
    if (pp > layers) field.fail_at("pp", fmt::format("the model has {} layers; use at most that many stages", layers));
    return even_split(layers, pp);
  }
  std::vector<int> shares;
  for (const Field& item : listed->items()) shares.push_back(item.integer(0, limits::layers));
  pp = static_cast<int>(shares.size());
  field.read("pp", pp, 1, limits::layers);
  if (pp != std::ssize(shares)) listed->fail(fmt::format("give one number for each of the {} stages", pp));
  if (const auto sum = std::reduce(shares.begin(), shares.end(), std::int64_t{0}); sum != layers) {
    listed->fail(fmt::format("these add up to {}; make them add up to the model's {} layers", sum, layers));
  }
  return shares;
}

Grid read_grid(const Field& field, const Training& training, const Cluster& cluster) {
  Grid grid{.stage_layers = read_stage_layers(field, training.model.layers())};
  field.read("tp", grid.tp, 1, limits::gpus);
  if (const auto problem = tensor_split_problem(training.model, grid.tp); !problem.empty())
    field.fail_at("tp", problem);
  const double replica = 1.0 * grid.tp * training.plan.cp * static_cast<double>(grid.stage_layers.size());
  grid.dp = std::max(1, static_cast<int>(cluster.gpu_count() / replica));
  field.read("dp", grid.dp, 1, limits::gpus);
  if (replica * grid.dp > cluster.gpu_count()) {
    field.fail(fmt::format(
        "tp {} x cp {} x pp {} x dp {} needs {:.0f} GPUs and the cluster has {}; lower a degree, or add nodes", grid.tp,
        training.plan.cp, grid.stage_layers.size(), grid.dp, replica * grid.dp, cluster.gpu_count()));
  }
  return grid;
}

void read_regular(const Field& training_field, const Field& field, const Cluster& cluster, Training& training) {
  const Grid& grid = training.plan.grid.emplace(read_grid(field, training, cluster));
  training.global_batch = training_field["global_batch"].integer(1, limits::batch);
  if (const auto round = std::int64_t{grid.dp} * training.micro_batch; training.global_batch % round != 0) {
    training_field.fail_at("global_batch",
                           fmt::format("this is no multiple of dp {} x micro_batch {}; use {}", grid.dp,
                                       training.micro_batch, nearest_multiples(training.global_batch, round)));
  }
  training.plan.pipelines = lay_out(grid, training.plan.cp, training.global_batch, training.micro_batch);
}

void read_general(const Field& training_field, const Field& field, const Cluster& cluster, Training& training) {
  for (const std::string_view key : {"tp", "pp", "dp", "stage_layers"}) {
    if (field.has(key)) field.fail_at(key, "\"pipelines\" already says this; remove one of the two keys");
  }
  training.plan.pipelines = read_pipelines(field["pipelines"], training, cluster);
  std::int64_t batch = 0;
  for (const Pipeline& pipeline : training.plan.pipelines) batch += pipeline.batch;
  if (batch > limits::batch) field.fail_at("pipelines", fmt::format("keep the batches' sum within {}", limits::batch));
  training.global_batch = static_cast<int>(batch);
  training_field.read("global_batch", training.global_batch, 1, limits::batch);
  if (training.global_batch != batch) {
    training_field.fail_at("global_batch",
                           fmt::format("the pipelines' batches add up to {}; make the two agree", batch));
  }
}

[[noreturn]] void refuse(const Field& training_field, const PlanFault& fault) {
  if (fault.key == "micro_batch") training_field.fail_at(fault.key, fault.problem);
  const Field field = training_field.object_at("plan");
  // The interleaved schedule alone also asks for virtual stages.
  const bool implied = fault.key == "virtual_stages" && !field.has(fault.key);
  field.fail_at(implied ? "schedule" : fault.key, fault.problem);
}

}  // namespace

void read_plan_and_batch(const Field& training_field, const Cluster& cluster, Training& training) {
  const Field field = training_field.object_at("plan");
  training.plan = read_options(field, training.framework);
  if (field.has("pipelines")) {
    read_general(training_field, field, cluster, training);
  } else {
    read_regular(training_field, field, cluster, training);
  }
  if (const auto fault = plan_fault(training, training.plan, traits_of(training.plan))) refuse(training_field, *fault);
}

void check_passes(const Field& training_field, const Training& training) {
  for (const Pipeline& pipeline : training.plan.pipelines) {
    if (const auto fault = microbatch_fault(training.plan, pipeline.microbatches(), pipeline.depth()))
      refuse(training_field, *fault);
  }
}

Json write_plan(const Plan& plan, const Cluster& cluster) {
  Json json = Json::object();
  if (plan.grid) {
    json.set("tp", plan.grid->tp).set("pp", plan.pipelines.front().depth()).set("dp", plan.grid->dp);
    json.set("stage_layers", plan.grid->stage_layers);
  } else {
    json.set("pipelines", write_pipelines(plan.pipelines, cluster));
  }
  return json.set("cp", plan.cp)
      .set("ep", plan.ep)
      .set("zero", plan.zero)
      .set("sequence_parallel", plan.sequence_parallel)
      .set("schedule", name_of(plan.schedule))
      .set("virtual_stages", plan.virtual_stages)
      .set("recompute", name_of(plan.recompute))
      .set("overlap", Json::object({{"tp", plan.overlap_tp}, {"dp", plan.overlap_dp}}));
}

}  // namespace gputwin::inline workloads
