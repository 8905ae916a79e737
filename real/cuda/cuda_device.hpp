#pragma once

#include "real/device/device.hpp"

namespace gputwin::real {

/// A device is an NVIDIA GPU. It uses cuBLAS for products and NCCL between ranks. A process opens one at a time.
Backend cuda_backend();

}  // namespace gputwin::real
