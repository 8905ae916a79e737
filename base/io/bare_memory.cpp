#include "base/io/bare_memory.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/io/plain_text.hpp"
#include "base/io/quantity_text.hpp"

namespace gputwin::inline base {

void refuse_bare_memory(std::string_view key, std::string_view written) {
  // The largest hosts have about 32 TiB, which is this number when it is counted in MiB.
  constexpr Bytes least_bare = mebibytes(32);
  const double number = parse_number(without_blanks(written)).value_or(0);
  if (number <= 0 || Bytes(number) >= least_bare || key.find("bytes") != std::string_view::npos) return;
  throw InputError(fmt::format(
      R"(without a unit this counts bytes, which is too little to be meant; write it like "{0}GiB" or "{0}MiB")",
      number));
}

}  // namespace gputwin::inline base
