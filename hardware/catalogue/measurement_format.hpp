#pragma once

#include "base/io/field.hpp"
#include "hardware/measurement.hpp"

namespace gputwin::inline hardware {

Measurement read_measurement(const Field& field);
Json write_measurement(const Measurement& measurement);

}  // namespace gputwin::inline hardware
