#pragma once

#include <string_view>

namespace gputwin::fuzz {

/// Whether the text could name a file outside its own folder, which a fuzzer has no business opening.
bool may_leave_folder(std::string_view text);

/// Whether it may ask for very many nodes or jobs. That is valid, and only slow.
bool may_ask_for_much(std::string_view text);

}  // namespace gputwin::fuzz
