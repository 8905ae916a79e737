#include "base/io/host.hpp"

#include <sched.h>
#include <unistd.h>

#include <array>
#include <climits>

namespace gputwin::inline base {

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "localhost";
}

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace gputwin::inline base
