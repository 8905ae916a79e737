#pragma once

#include "workloads/training/compiler/units.hpp"

namespace gputwin::inline workloads {

UnitWork listed_layer_work(const Training& training, int micro_batch, int index);
Flops layer_list_flops(const LayerList& list);

}  // namespace gputwin::inline workloads
