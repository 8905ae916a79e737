#pragma once

#include "base/io/field.hpp"
#include "formats/result.hpp"
#include "formats/scenario.hpp"

namespace gputwin::inline formats {

Json write_result(const Result& result);
/// Tells which workload a written result is of.
WorkloadKind workload_kind_of(const Field& result);

}  // namespace gputwin::inline formats
