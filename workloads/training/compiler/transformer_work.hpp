#pragma once

#include "workloads/training/compiler/units.hpp"

namespace gputwin::inline workloads {

UnitWork transformer_work(const Training& training, const StageShape& shape, LayerPart part);
Flops transformer_flops(const Training& training);

}  // namespace gputwin::inline workloads
