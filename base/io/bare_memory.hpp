#pragma once

#include <string_view>

namespace gputwin::inline base {

/// A number without a unit counts bytes, and people who write 40 or 64000 for a memory mean GiB or MiB. This refuses
/// such a number, unless `key` itself says that it counts bytes. The caller adds the place to the InputError.
void refuse_bare_memory(std::string_view key, std::string_view written);

}  // namespace gputwin::inline base
