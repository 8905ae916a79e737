#pragma once

#include <string>

namespace gputwin::inline base {

std::string host_name();
/// Counts the cores that this process may run on.
int usable_cores();

}  // namespace gputwin::inline base
