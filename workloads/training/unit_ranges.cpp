#include "workloads/training/unit_ranges.hpp"

namespace gputwin::inline workloads {

int unit_count(const Model& model) { return model.layers() + (model.transformer() != nullptr ? 2 : 0); }

std::vector<UnitRange> cut_units(const Model& model, const Pipeline& pipeline, int chunks) {
  std::vector<UnitRange> ranges;
  int next = model.transformer() != nullptr ? 1 : 0;
  for (int chunk = 0; chunk < chunks; ++chunk) {
    for (int stage = 0; stage < pipeline.depth(); ++stage) {
      const int layers = pipeline.stages[stage].layers;
      // The chunk that also holds the embedding or the head gets the fewer.
      const int share = (layers + (stage == 0 ? chunk : chunks - 1 - chunk)) / chunks;
      ranges.push_back({next, next + share});
      next += share;
    }
  }
  ranges.front().first = 0;
  ranges.back().end = unit_count(model);
  return ranges;
}

}  // namespace gputwin::inline workloads
