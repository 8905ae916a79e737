#pragma once

#include "base/io/field.hpp"
#include "hardware/gpu.hpp"

namespace gputwin::inline hardware {

/// A catalogue name, or an object with a `base` and overrides, or one with every figure.
GpuType read_gpu(const Field& field);
/// Overwrites the figures that the object gives.
void read_gpu_figures(const Field& field, GpuType& gpu);
Json write_gpu(const GpuType& gpu);

}  // namespace gputwin::inline hardware
