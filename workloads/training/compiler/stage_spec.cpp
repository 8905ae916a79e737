#include "workloads/training/compiler/stage_spec.hpp"

#include <algorithm>

namespace gputwin::inline workloads {

StageUnits::StageUnits(const Training& training, const StageSpec& spec) : model_(training.model) {
  for (const UnitRange& chunk : spec.chunks) {
    for (int unit = chunk.first; unit < chunk.end; ++unit) {
      const int kind = unit_kind(model_, unit);
      if (!by_kind_.contains(kind)) by_kind_.emplace(kind, unit_work(training, spec.shape, unit));
    }
  }
  const Transformer* transformer = model_.transformer();
  const auto head = by_kind_.find(static_cast<int>(LayerPart::head));
  if (transformer == nullptr || head == by_kind_.end() || (transformer->ties_output() && spec.depth == 1)) return;
  head->second.dense.count += transformer->output_parameters();
  // A classifier is new, so it is trained beside the adapters.
  if (training.lora_rank == 0 || transformer->head == Head::classifier)
    head->second.dense.trained += transformer->output_parameters();
  if (transformer->ties_output() && !spec.all_copy_embeddings) unshared_output_ = transformer->output_parameters();
}

Weights StageUnits::shared_weights(int unit) const {
  const UnitWork& work = (*this)[unit];
  if (work.part != LayerPart::head) return work.dense;
  return {work.dense.count - unshared_output_, std::max(0.0, work.dense.trained - unshared_output_)};
}

}  // namespace gputwin::inline workloads
