#pragma once

#include <string_view>

namespace gputwin::fuzz {

/// Says whether the text could name a file outside its own folder, which a fuzzer has no business opening.
bool may_leave_folder(std::string_view text);

/// Says whether the text may ask for very many nodes or jobs. That is valid, and only slow.
bool may_ask_for_much(std::string_view text);

}  // namespace gputwin::fuzz
