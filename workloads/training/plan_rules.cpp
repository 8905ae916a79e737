#include "workloads/training/plan_rules.hpp"

#include <fmt/format.h>

#include "base/limits.hpp"

namespace gputwin::inline workloads {
namespace {

/// Some options make replicas depend on each other in ways that their differences rule out.
std::optional<PlanFault> difference_fault(const PlanOptions& options, const PlanTraits& traits) {
  if (options.zero > 0 && !traits.same_cuts)
    return PlanFault{"zero", "sharding needs the same layer cuts in every pipeline; set zero to 0, or cut them alike"};
  if (options.virtual_stages > 1 && !traits.same_cuts) {
    return PlanFault{
        "virtual_stages",
        "interleaving needs the same layer cuts in every pipeline; use 1 virtual stage, or cut them alike"};
  }
  const bool same_work = traits.same_cuts && traits.equal_batches;
  if (options.ep > 1 && (!same_work || !traits.same_sizes)) {
    return PlanFault{"ep",
                     "replicas that share experts need the same batches, cuts and stage sizes; use 1, or match them"};
  }
  if (traits.cp > 1 && (!same_work || !traits.one_shape)) {
    return PlanFault{
        "cp", "context parallelism needs the same batches and cuts, and stages of one size; use 1, or match them"};
  }
  return std::nullopt;
}

std::optional<PlanFault> model_fault(const Training& training, const PlanOptions& options, const PlanTraits& traits) {
  const Transformer* model = training.model.transformer();
  if (traits.cp > 1 && model == nullptr) return PlanFault{"cp", "a layer list has no sequence to split; use 1"};
  if (training.sequence_length % traits.cp != 0)
    return PlanFault{"cp", fmt::format("use a divisor of the sequence length {}", training.sequence_length)};
  if (options.recompute == Recompute::selective && model == nullptr)
    return PlanFault{"recompute", R"(a layer list has no attention to recompute; use "none" or "full")"};
  if (options.ep == 1) return std::nullopt;
  const int experts = training.model.experts();
  if (experts == 0) return PlanFault{"ep", "the model has no experts; use 1"};
  if (experts % options.ep != 0 || traits.dp % options.ep != 0)
    return PlanFault{"ep", fmt::format("use a divisor of both the {} experts and dp {}", experts, traits.dp)};
  return std::nullopt;
}

std::optional<PlanFault> interleaving_fault(int layers, int virtual_stages, int depth) {
  if (virtual_stages == 1) return std::nullopt;
  if (depth == 1) return PlanFault{"virtual_stages", "interleaving needs a pipeline; raise pp, or remove this key"};
  // The first and the last virtual stage may be without a layer.
  if (std::int64_t{depth} * virtual_stages <= layers + 2) return std::nullopt;
  return PlanFault{"virtual_stages", fmt::format("{} layers cannot fill {} x {} virtual stages; use fewer", layers,
                                                 depth, virtual_stages)};
}

}  // namespace

std::optional<PlanFault> plan_fault(const Training& training, const PlanOptions& options, const PlanTraits& traits) {
  if (auto fault = difference_fault(options, traits)) return fault;
  if (auto fault = model_fault(training, options, traits)) return fault;
  return interleaving_fault(training.model.layers(), options.virtual_stages, traits.deepest);
}

std::optional<PlanFault> microbatch_fault(const PlanOptions& options, int microbatches, int depth) {
  if (std::int64_t{microbatches} * depth > limits::passes / options.virtual_stages) {
    return PlanFault{
        "micro_batch",
        fmt::format("a pipeline may make {} forward passes in a step; raise this, or lower the batch", limits::passes)};
  }
  if (microbatches % microbatch_round(options, depth) == 0) return std::nullopt;
  return PlanFault{"virtual_stages",
                   fmt::format("interleaving needs the {} microbatches of a pipeline to be a multiple "
                               "of its {} stages; choose a batch that gives {}",
                               microbatches, depth, nearest_multiples(microbatches, depth))};
}

bool allows_unlike_cuts(const PlanOptions& options, int cp) {
  return !difference_fault(options, {.same_cuts = false, .cp = cp});
}

bool allows_unequal_batches(const PlanOptions& options, int cp) {
  return !difference_fault(options, {.equal_batches = false, .cp = cp});
}

std::string nearest_multiples(std::int64_t value, std::int64_t step) {
  const std::int64_t below = value / step * step;
  return below > 0 ? fmt::format("{} or {}", below, below + step) : std::to_string(step);
}

}  // namespace gputwin::inline workloads
