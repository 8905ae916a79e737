#pragma once

#include <vector>

#include "workloads/model/model.hpp"
#include "workloads/training/plan.hpp"

namespace gputwin::inline workloads {

// A unit is what a stage holds whole: the embedding, a block or the head of a transformer, or one layer of a list.

int unit_count(const Model& model);

/// The units from `first` up to, not including, `end`.
struct UnitRange {
  int first = 0;
  int end = 0;
};

/// By virtual stage: chunk c of stage s is at c x depth + s.
std::vector<UnitRange> cut_units(const Model& model, const Pipeline& pipeline, int chunks);

}  // namespace gputwin::inline workloads
