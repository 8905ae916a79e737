#pragma once

#include "base/io/json.hpp"
#include "formats/result.hpp"

namespace gputwin::inline formats {

Json write_result(const Result& result);

}  // namespace gputwin::inline formats
