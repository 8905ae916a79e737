#pragma once

#include <string>

namespace gputwin {

std::string host_name();
/// That this process may run on.
int usable_cores();

}  // namespace gputwin
