#pragma once

#include <vector>

#include "study/plan/layout_shape.hpp"

namespace gputwin::study {

/// Where the search starts: grids, each pool with pipelines of its own, and pipelines through several pools, at many
/// widths, depths and sizes. They are not yet tidied.
std::vector<LayoutShape> seed_shapes(const GpuPools& pools);

/// The most pipelines, up to `most`, that can have equal batches.
int most_with_equal_batches(int most, const Space& space);

}  // namespace gputwin::study
