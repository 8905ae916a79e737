#pragma once

#include <vector>

#include "study/plan/layout_shape.hpp"

namespace gputwin::study {

/// The layout shapes that one change makes of this one: more or fewer pipelines, stages added, removed, widened,
/// narrowed or reordered, pipelines joined or split, spare GPUs put to work. They are not yet tidied.
std::vector<LayoutShape> neighbouring_shapes(const LayoutShape& shape, const GpuPools& pools);

}  // namespace gputwin::study
