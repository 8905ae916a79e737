#pragma once

#include "base/io/field.hpp"
#include "hardware/cluster.hpp"

namespace gputwin::inline hardware {

Variability read_variability(const Field& field, int gpu_count);
/// A file is written out as lists, so that the scenario stands alone.
Json write_variability(const Variability& variability);

}  // namespace gputwin::inline hardware
