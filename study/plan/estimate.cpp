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
    : training_(problem.training()), costs_(problem), surveyor_(problem, costs_) {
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

Setting Estimator::setting(PlanLayout& layout, const Options& options) {
  const Sharding sizes(training_);
  const ExpertWires& dense = surveyor_.wires(layout, 1);
  const ExpertWires& experts = surveyor_.wires(layout, options.ep);
  const double units = std::max(1.0, 1.0 * unit_count(training_.model) / layout.deepest);
  Setting setting{.layout = &layout,
                  .options = options,
                  .exchange = experts.exchange,
                  .jitter = 1 + training_.framework.constants.jitter * std::log(layout.gpus),
                  .drag = dense.weights.one_way.drag,
                  .shards_weights = options.zero == 3 || (options.zero == 2 && training_.framework.casts_weights)};
  const Bytes gradients = sizes.reduced * (dense_.trained + experts_.trained) / (layout.deepest * layout.widest);
  const double buckets = std::clamp(gradients / training_.framework.bucket, 1.0, units);
  setting.edge = 1 / buckets;
  const bool in_buckets = training_.plan.overlap_dp || options.zero >= 2;
  for (const auto& [weights, wires] : {std::pair(dense_, dense.weights), std::pair(experts_, experts.weights)}) {
    if (weights.count == 0) continue;
    const Wire& reduction = options.zero == 0 ? wires.all_reduce : wires.one_way;
    setting.reduce += reduction.time(sizes.reduced * weights.trained, in_buckets ? buckets : 1);
    if (options.zero == 0) continue;
    setting.gather += setting.shards_weights ? wires.one_way.time(sizes.working * weights.count, units)
                                             : wires.one_way.time(sizes.stored * weights.trained);
  }
  if (setting.shards_weights) setting.forward_traffic = setting.gather;
  if (options.zero >= 2) setting.backward_traffic = setting.reduce + (options.zero == 3 ? setting.gather : Seconds());
  return setting;
}

Seconds Estimator::beside(Seconds work, Seconds traffic, const Setting& setting) const {
  if (!training_.plan.overlap_dp) return work + traffic;
  return std::max(work + std::min(work, traffic) * setting.drag, traffic);
}

StageLoad Estimator::stage_load(const Setting& setting, const Crew& crew, int stage, UnitRange units) {
  ++effort_;
  const Options& options = setting.options;
  const Ordering& ordering = options.ordering;
  const Framework& framework = training_.framework;
  const Team& team = setting.layout->teams[crew.team];
  const Seat& seat = team.seats[stage];
  const int depth = team.depth();
  const WorkCost work = costs_.work(seat.kind, crew.micro_batch, options, units);
  const StateCost states = costs_.states(seat.kind, setting.layout->dp(), depth > 1, options, units);

  StageLoad load{.update = states.update * seat.slowdown};
  const auto time_of = [&](const PassCost& pass, Seconds weight_traffic) {
    load.kernels += pass.kernels * seat.slowdown;
    const Seconds busy = pass.kernels * seat.slowdown * setting.jitter + pass.traffic +
                         setting.exchange.time(pass.exchanged, pass.exchanges);
    return std::max(beside(busy, weight_traffic, setting), pass.host) +
           framework.constants.pass_overhead * ordering.virtual_stages;
  };
  load.forward = time_of(work.passes[0], setting.forward_traffic);
  load.backward = time_of(work.passes[1], setting.backward_traffic);
  if (ordering.schedule == Schedule::zero_bubble) load.weight_gradient = time_of(work.passes[2], {});

  const auto send_time = [&](int from, int unit) {
    if (from < 0 || from == depth - 1) {
      if (ordering.virtual_stages == 1) return Seconds();
      from = depth - 1;
    }
    return team.seats[from].to_next.time(unit_input(training_, crew.micro_batch, unit));
  };
  load.send = send_time(stage, units.end);
  const Seconds receive = send_time(stage - 1, units.first);
  // A send that fits NCCL's buffer does not hold up the sender, and GPipe waits for no answer.
  const bool buffered = unit_input(training_, crew.micro_batch, units.first) <= mebibytes(4) * setting.layout->widest;
  const bool hides_sends = ordering.schedule == Schedule::zero_bubble ||
                           (ordering.schedule == Schedule::gpipe && buffered) ||
                           (ordering.schedule == Schedule::interleaved && framework.overlaps_sends);
  const int sends = ordering.virtual_stages * (framework.exchanges_in_turn && !hides_sends ? 2 : 1);
  load.period = hides_sends ? std::max(work_of(load), std::max(load.send, receive) * sends)
                            : work_of(load) + (load.send + receive) * sends;
  if (const auto* list = std::get_if<LayerList>(&training_.model.shape); list != nullptr && stage == 0) {
    load.period = std::max(load.period, list->sample_bytes * crew.micro_batch / team.read_rate);
  }

  const int ends = (units.first == 0 ? 1 : 0) + (stage == depth - 1 ? 1 : 0);
  const int layers = units.end - units.first - (training_.model.transformer() != nullptr ? ends : 0);
  const Footprint footprint{
      .weights = states.held,
      .activations = work.kept * microbatches_alive(ordering, stage, depth, layers, crew.microbatches),
      .logits = work.logits * (ordering.schedule == Schedule::gpipe ? crew.microbatches : 1),
      .gathered = states.copies + states.working_copies,
      .buffers = work.buffers};
  load.shortfall = memory_use(footprint, framework.constants).total() - seat.memory;
  return load;
}

/// The first stage ends last, so its traffic is what remains to be waited for.
Seconds Estimator::tail(const Setting& setting, const Crew& crew) const {
  const StageLoad& first = loads_.front();
  const Framework& framework = training_.framework;
  const auto exposed = [&](Seconds traffic, Seconds cover) {
    return std::max(traffic * setting.edge, beside(cover, traffic, setting) - cover);
  };
  Seconds time = std::ranges::max(loads_, {}, &StageLoad::update).update + framework.constants.step_overhead;
  time += setting.options.zero >= 2 ? setting.reduce * (training_.plan.overlap_dp ? setting.edge : 0)
                                    : exposed(setting.reduce, first.backward + first.weight_gradient);
  if (!setting.shards_weights)
    time += exposed(setting.gather, framework.overlaps_weight_gather ? first.forward : Seconds());
  if (sums_tied_embeddings(training_, static_cast<int>(loads_.size()))) {
    const Bytes gradients =
        element_size(training_.gradient_precision) * training_.model.transformer()->output_parameters();
    time += setting.layout->teams[crew.team].seats.back().to_next.time(gradients * setting.layout->cp);
  }
  return time;
}

PipelineLoad Estimator::pipeline_load(const Setting& setting, const Crew& crew) {
  const Team& team = setting.layout->teams[crew.team];
  PipelineLoad pipeline{.shortfall = Bytes() - Bytes::unlimited()};
  loads_.clear();
  for (int stage = 0, before = 0; stage < team.depth(); before += crew.layers[stage++]) {
    const UnitRange units = units_of(stage, team.depth(), before, crew.layers[stage]);
    const StageLoad& load = loads_.emplace_back(stage_load(setting, crew, stage, units));
    pipeline.period = std::max(pipeline.period, load.period);
    pipeline.shortfall = std::max(pipeline.shortfall, load.shortfall);
    pipeline.energy += team.seats[stage].busy_power * (load.kernels * crew.microbatches + load.update) +
                       team.seats[stage].transfer_power * (load.period - load.kernels) * crew.microbatches;
  }
  pipeline.passes = passes_time(loads_, setting.options.ordering, crew.microbatches);
  pipeline.tail = tail(setting, crew);
  for (const Seat& seat : team.seats) pipeline.energy += seat.transfer_power * pipeline.tail;
  return pipeline;
}

Figures Estimator::estimate(const Setting& setting, const std::vector<Crew>& crews) {
  const PlanLayout& layout = *setting.layout;
  Figures figures{.price_per_hour = layout.price_per_hour,
                  .gpus = layout.gpus,
                  .nodes = layout.nodes,
                  .shortfall = Bytes() - Bytes::unlimited()};
  const int zero = setting.options.zero;
  const int rounds = std::ranges::max_element(crews, {}, &Crew::microbatches)->microbatches;
  // A pipeline with fewer microbatches still joins the collectives of the rest.
  const Seconds idle_round = setting.forward_traffic + setting.backward_traffic;
  const bool lockstep = setting.shards_weights || (zero >= 2 && !training_.plan.overlap_dp);
  std::vector<std::pair<int, Seconds>> paces;
  Seconds beyond_periods;
  for (const Crew& crew : crews) {
    const PipelineLoad load = pipeline_load(setting, crew);
    const Seconds time = load.passes + load.tail;
    figures.step_time = std::max(figures.step_time, time + idle_round * (rounds - crew.microbatches));
    figures.shortfall = std::max(figures.shortfall, load.shortfall);
    figures.energy += load.energy * crew.count;
    beyond_periods = std::max(beyond_periods, time - load.period * crew.microbatches);
    if (lockstep) paces.emplace_back(crew.microbatches, load.period);
  }
  if (lockstep) figures.step_time = std::max(figures.step_time, lockstep_time(std::move(paces)) + beyond_periods);
  figures.energy += layout.standing_power * figures.step_time;
  return figures;
}

}  // namespace gputwin::study
