#pragma once

#include "base/io/values.hpp"
#include "hardware/measurement.hpp"

namespace gputwin::inline hardware {

Value<Measurement> measurement_value();

}  // namespace gputwin::inline hardware
