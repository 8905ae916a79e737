#include "study/plan/estimate.hpp"

#include <algorithm>
#include <cmath>

#include "workloads/training/compiler/role.hpp"
#include "workloads/training/memory.hpp"
#include "workloads/training/sharding.hpp"

namespace gputwin::study {
namespace {

/// The microbatches whose activations a stage of `layers` layers holds at its fullest.
double microbatches_alive(const Ordering& ordering, int stage, int depth, int layers, int microbatches) {
  if (ordering.schedule == Schedule::gpipe) return microbatches;
  if (ordering.schedule == Schedule::zero_bubble) return std::min(microbatches, depth);
  const int chunks = ordering.virtual_stages;
  if (chunks == 1) return std::min(microbatches, depth - stage);
  // Some chunks have a layer more than the rest, and each chunk holds up to two rounds of microbatches.
  const int passes = 2 * (depth - stage - 1) + (chunks - 1) * depth + 1;
  const int held = passes * (layers / chunks) + std::min(passes, 2 * depth * (layers % chunks));
  return std::min<double>(microbatches, layers > 0 ? 1.0 * held / layers : depth);
}

Seconds work_of(const StageLoad& load) { return load.forward + load.backward + load.weight_gradient; }

/// A stage starts late by the way to it. It also stands still while its first and last microbatches are further on,
/// for as long as its other microbatches do not fill that time.
Seconds one_f_one_b_time(const std::vector<StageLoad>& loads, int microbatches) {
  Seconds further;
  for (const StageLoad& load : loads) further += work_of(load) + 2 * load.send;
  Seconds before;
  Seconds longest;
  auto later = std::ssize(loads);
  for (const StageLoad& load : loads) {
    further -= work_of(load);
    const auto ahead = static_cast<double>(std::min<std::ptrdiff_t>(--later, microbatches - 1));
    const Seconds idle =
        std::max(Seconds(), further - load.forward * ahead) + std::max(Seconds(), further - load.backward * ahead);
    longest = std::max(longest, before + work_of(load) + load.period * (microbatches - 1) + std::min(idle, further));
    before += work_of(load) + 2 * load.send;
    further -= 2 * load.send;
  }
  return longest;
}

/// The slowest stage never rests, and each of the others adds its part of the bubble.
Seconds passes_time(const std::vector<StageLoad>& loads, const Ordering& ordering, int microbatches) {
  if (ordering.schedule == Schedule::one_f_one_b) return one_f_one_b_time(loads, microbatches);
  const bool fills_bubble = microbatches >= std::ssize(loads);
  const auto bubble_of = [&](const StageLoad& load) {
    const Seconds deferred = fills_bubble ? load.weight_gradient : Seconds();
    return std::max(load.forward, load.forward + load.backward - deferred) / ordering.virtual_stages;
  };
  Seconds bubble;
  for (const StageLoad& load : loads) bubble += bubble_of(load) + 2 * load.send;
  Seconds longest;
  for (const StageLoad& load : loads)
    longest = std::max(longest, load.period * microbatches + bubble - bubble_of(load));
  return longest;
}

/// Replicas that meet in every pass move at the pace of the slowest that still has a microbatch.
Seconds lockstep_time(std::vector<std::pair<int, Seconds>> counts_and_periods) {
  std::ranges::sort(counts_and_periods, std::greater{});
  Seconds time;
  Seconds pace;
  for (std::size_t i = 0; i < counts_and_periods.size(); ++i) {
    pace = std::max(pace, counts_and_periods[i].second);
    const int fewer = i + 1 < counts_and_periods.size() ? counts_and_periods[i + 1].first : 0;
    time += pace * (counts_and_periods[i].first - fewer);
  }
  return time;
}

}  // namespace

Estimator::Estimator(const PlanningProblem& problem)
    : training_(problem.training()), costs_(problem), layout_costs_(problem, costs_) {
  const int count = unit_count(training_.model);
  const StageUnits units(training_, {.chunks = {{0, count}}});
  for (int unit = 0; unit < count; ++unit) {
    const UnitWork& work = units[unit];
    dense_ = {dense_.count + work.dense.count, dense_.trained + work.dense.trained};
    experts_ = {experts_.count + work.experts.count, experts_.trained + work.experts.trained};
  }
}

double Estimator::effort() const {
  constexpr double stages_per_unit_timed = 40;
  return effort_ + stages_per_unit_timed * costs_.units_timed();
}

UnitRange Estimator::units_of(int stage, int depth, int before, int layers) const {
  if (training_.model.transformer() == nullptr) return {before, before + layers};
  return {stage == 0 ? 0 : before + 1, before + layers + (stage == depth - 1 ? 2 : 1)};
}

PlanContext Estimator::context_of(PlanLayout& layout, const PlanOptions& options) {
  const Sharding sizes(training_);
  const ExpertCosts& dense = layout_costs_.transfer_costs(layout, 1);
  const ExpertCosts& experts = layout_costs_.transfer_costs(layout, options.ep);
  const double units = std::max(1.0, 1.0 * unit_count(training_.model) / layout.deepest);
  PlanContext context{.layout = &layout,
                      .options = options,
                      .exchange = experts.exchange,
                      .jitter = 1 + training_.framework.constants.jitter * std::log(layout.gpus),
                      .drag = dense.weights.one_way.drag,
                      .shards_weights = options.zero == 3 || (options.zero == 2 && training_.framework.casts_weights)};
  const Bytes gradients = sizes.reduced * (dense_.trained + experts_.trained) / (layout.deepest * layout.widest);
  const double buckets = std::clamp(gradients / training_.framework.bucket, 1.0, units);
  context.edge = 1 / buckets;
  const bool in_buckets = training_.plan.overlap_dp || options.zero >= 2;
  for (const auto& [weights, transfers] : {std::pair(dense_, dense.weights), std::pair(experts_, experts.weights)}) {
    if (weights.count == 0) continue;
    const LinearCost& reduction = options.zero == 0 ? transfers.all_reduce : transfers.one_way;
    context.reduce += reduction.time(sizes.reduced * weights.trained, in_buckets ? buckets : 1);
    if (options.zero == 0) continue;
    context.gather += context.shards_weights ? transfers.one_way.time(sizes.working * weights.count, units)
                                             : transfers.one_way.time(sizes.stored * weights.trained);
  }
  if (context.shards_weights) context.forward_traffic = context.gather;
  if (options.zero >= 2) context.backward_traffic = context.reduce + (options.zero == 3 ? context.gather : Seconds());
  return context;
}

Seconds Estimator::beside(Seconds work, Seconds traffic, const PlanContext& context) const {
  if (!training_.plan.overlap_dp) return work + traffic;
  return std::max(work + std::min(work, traffic) * context.drag, traffic);
}

StageLoad Estimator::stage_load(const PlanContext& context, const PipelineWork& work, int stage, UnitRange units) {
  ++effort_;
  const PlanOptions& options = context.options;
  const Ordering& ordering = options.ordering;
  const Framework& framework = training_.framework;
  const PipelineClass& pipeline_class = context.layout->classes[work.class_index];
  const PlacedStage& placed = pipeline_class.stages[stage];
  const int depth = pipeline_class.depth();
  const WorkCost cost = costs_.work(placed.kind, work.micro_batch, options, units);
  const StateCost states = costs_.states(placed.kind, context.layout->dp(), depth > 1, options, units);

  StageLoad load{.update = states.update * placed.slowdown};
  const auto time_of = [&](const PassCost& pass, Seconds weight_traffic) {
    load.kernels += pass.kernels * placed.slowdown;
    const Seconds busy = pass.kernels * placed.slowdown * context.jitter + pass.traffic +
                         context.exchange.time(pass.exchanged, pass.exchanges);
    return std::max(beside(busy, weight_traffic, context), pass.host) +
           framework.constants.pass_overhead * ordering.virtual_stages;
  };
  load.forward = time_of(cost.passes[0], context.forward_traffic);
  load.backward = time_of(cost.passes[1], context.backward_traffic);
  if (ordering.schedule == Schedule::zero_bubble) load.weight_gradient = time_of(cost.passes[2], {});

  const auto send_time = [&](int from, int unit) {
    if (from < 0 || from == depth - 1) {
      if (ordering.virtual_stages == 1) return Seconds();
      from = depth - 1;
    }
    return pipeline_class.stages[from].to_next.time(unit_input(training_, work.micro_batch, unit));
  };
  load.send = send_time(stage, units.end);
  const Seconds receive = send_time(stage - 1, units.first);
  // A send that fits NCCL's buffer does not hold up the sender, and GPipe waits for no answer.
  const bool buffered = unit_input(training_, work.micro_batch, units.first) <= mebibytes(4) * context.layout->widest;
  const bool hides_sends = ordering.schedule == Schedule::zero_bubble ||
                           (ordering.schedule == Schedule::gpipe && buffered) ||
                           (ordering.schedule == Schedule::interleaved && framework.overlaps_sends);
  const int sends = ordering.virtual_stages * (framework.exchanges_in_turn && !hides_sends ? 2 : 1);
  load.period = hides_sends ? std::max(work_of(load), std::max(load.send, receive) * sends)
                            : work_of(load) + (load.send + receive) * sends;
  if (const auto* list = std::get_if<LayerList>(&training_.model.shape); list != nullptr && stage == 0) {
    load.period = std::max(load.period, list->sample_bytes * work.micro_batch / pipeline_class.read_rate);
  }

  const int ends = (units.first == 0 ? 1 : 0) + (stage == depth - 1 ? 1 : 0);
  const int layers = units.end - units.first - (training_.model.transformer() != nullptr ? ends : 0);
  const Footprint footprint{
      .weights = states.held,
      .activations = cost.kept * microbatches_alive(ordering, stage, depth, layers, work.microbatches),
      .logits = cost.logits * (ordering.schedule == Schedule::gpipe ? work.microbatches : 1),
      .gathered = states.copies + states.working_copies,
      .buffers = cost.buffers};
  load.shortfall = memory_use(footprint, framework.constants).total() - placed.memory;
  return load;
}

/// The first stage ends last, so its traffic is what remains to be waited for.
Seconds Estimator::tail(const PlanContext& context, const PipelineWork& work) const {
  const StageLoad& first = loads_.front();
  const Framework& framework = training_.framework;
  const auto exposed = [&](Seconds traffic, Seconds cover) {
    return std::max(traffic * context.edge, beside(cover, traffic, context) - cover);
  };
  Seconds time = std::ranges::max(loads_, {}, &StageLoad::update).update + framework.constants.step_overhead;
  time += context.options.zero >= 2 ? context.reduce * (training_.plan.overlap_dp ? context.edge : 0)
                                    : exposed(context.reduce, first.backward + first.weight_gradient);
  if (!context.shards_weights)
    time += exposed(context.gather, framework.overlaps_weight_gather ? first.forward : Seconds());
  if (sums_tied_embeddings(training_, static_cast<int>(loads_.size()))) {
    const Bytes gradients =
        element_size(training_.gradient_precision) * training_.model.transformer()->output_parameters();
    time += context.layout->classes[work.class_index].stages.back().to_next.time(gradients * context.layout->cp);
  }
  return time;
}

PipelineLoad Estimator::pipeline_load(const PlanContext& context, const PipelineWork& work) {
  const PipelineClass& pipeline_class = context.layout->classes[work.class_index];
  PipelineLoad pipeline{.shortfall = Bytes() - Bytes::unlimited()};
  loads_.clear();
  for (int stage = 0, before = 0; stage < pipeline_class.depth(); before += work.layers[stage++]) {
    const UnitRange units = units_of(stage, pipeline_class.depth(), before, work.layers[stage]);
    const StageLoad& load = loads_.emplace_back(stage_load(context, work, stage, units));
    pipeline.period = std::max(pipeline.period, load.period);
    pipeline.shortfall = std::max(pipeline.shortfall, load.shortfall);
    pipeline.energy += pipeline_class.stages[stage].busy_power * (load.kernels * work.microbatches + load.update) +
                       pipeline_class.stages[stage].transfer_power * (load.period - load.kernels) * work.microbatches;
  }
  pipeline.passes = passes_time(loads_, context.options.ordering, work.microbatches);
  pipeline.tail = tail(context, work);
  for (const PlacedStage& placed : pipeline_class.stages) pipeline.energy += placed.transfer_power * pipeline.tail;
  return pipeline;
}

PlanMetrics Estimator::estimate(const PlanContext& context, const std::vector<PipelineWork>& works) {
  const PlanLayout& layout = *context.layout;
  PlanMetrics metrics{.price_per_hour = layout.standing.price_per_hour,
                      .gpus = layout.gpus,
                      .nodes = layout.standing.nodes,
                      .shortfall = Bytes() - Bytes::unlimited()};
  const int zero = context.options.zero;
  const int rounds = std::ranges::max_element(works, {}, &PipelineWork::microbatches)->microbatches;
  // A pipeline with fewer microbatches still joins the collectives of the rest.
  const Seconds idle_round = context.forward_traffic + context.backward_traffic;
  const bool lockstep = context.shards_weights || (zero >= 2 && !training_.plan.overlap_dp);
  std::vector<std::pair<int, Seconds>> paces;
  Seconds beyond_periods;
  for (const PipelineWork& work : works) {
    const PipelineLoad load = pipeline_load(context, work);
    const Seconds time = load.passes + load.tail;
    metrics.step_time = std::max(metrics.step_time, time + idle_round * (rounds - work.microbatches));
    metrics.shortfall = std::max(metrics.shortfall, load.shortfall);
    metrics.energy += load.energy * work.count;
    beyond_periods = std::max(beyond_periods, time - load.period * work.microbatches);
    if (lockstep) paces.emplace_back(work.microbatches, load.period);
  }
  if (lockstep) metrics.step_time = std::max(metrics.step_time, lockstep_time(std::move(paces)) + beyond_periods);
  metrics.energy += layout.standing.power() * metrics.step_time;
  return metrics;
}

}  // namespace gputwin::study
