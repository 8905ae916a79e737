// libFuzzer calls this. GPUTWIN_PARSER names the parser, whose files go to the current folder.

#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "fuzz/parsers.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const parser = std::getenv("GPUTWIN_PARSER");
  gputwin::fuzz::feed(parser == nullptr ? "scenario" : parser, {reinterpret_cast<const char*>(data), size}, ".");
  return 0;
}
