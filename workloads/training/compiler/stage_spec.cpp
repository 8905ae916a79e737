#include "workloads/training/compiler/stage_spec.hpp"

#include <utility>

namespace gputwin::inline workloads {

StageUnits::StageUnits(const Training& training, const StageSpec& spec)
    : model_(training.model), keeps_copy_apart_(spec.depth > 1 && !spec.all_copy_embeddings) {
  const PassShape pass = pass_shape(training, spec.shape);
  for (const UnitRange& chunk : spec.chunks) {
    for (int unit = chunk.first; unit < chunk.end; ++unit) {
      const int kind = unit_kind(model_, unit);
      if (by_kind_.contains(kind)) continue;
      UnitWork work = unit_work(model_, unit, pass);
      // The last stage of a pipeline holds its own copy of the tied weights.
      if (spec.depth > 1) work.dense = {work.dense.count + work.tied.count, work.dense.trained + work.tied.trained};
      by_kind_.emplace(kind, std::move(work));
    }
  }
}

Weights StageUnits::shared_weights(int unit) const {
  const UnitWork& work = (*this)[unit];
  if (!keeps_copy_apart_) return work.dense;
  return {work.dense.count - work.tied.count, work.dense.trained - work.tied.trained};
}

}  // namespace gputwin::inline workloads
