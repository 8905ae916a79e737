#pragma once

#include "real/device/device.hpp"

namespace gputwin::real {

/// A device is one thread of this processor. It uses OpenBLAS for products and MPI between ranks.
Backend cpu_backend();

}  // namespace gputwin::real
