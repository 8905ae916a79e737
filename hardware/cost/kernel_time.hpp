#pragma once

#include "hardware/cost/kernel.hpp"
#include "hardware/framework.hpp"

namespace gputwin::inline hardware {

/// Times a GEMM alone on a cool GPU, as a benchmark does.
Seconds gemm_time(const GemmShape& shape, Precision precision, const GpuType& gpu);

/// Times a kernel in the middle of training, at full power.
Seconds kernel_time(const Kernel& kernel, const GpuType& gpu, const Framework& framework, Attention attention);

}  // namespace gputwin::inline hardware
