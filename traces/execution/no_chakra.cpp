// Built in place of chakra.cpp where protozero is absent.

#include "core/error.hpp"
#include "traces/execution/chakra.hpp"

namespace gputwin {

RankTrace read_chakra_trace(std::string_view /*bytes*/, int /*rank*/) {
  throw MissingComponent(
      "this gputwin was built without protozero, which reads Chakra traces; install it and build again, or give a "
      "PyTorch profiler trace");
}

}  // namespace gputwin
