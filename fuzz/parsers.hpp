#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace gputwin::fuzz {

std::vector<std::string_view> parser_names();

/// Gives the bytes to a parser, and returns whether it accepted them. It may refuse them with an InputError; any other
/// exception is a fault, as is a result that is not sound. `folder` is for the files that it needs.
bool feed(std::string_view parser, std::string_view bytes, const std::filesystem::path& folder);

}  // namespace gputwin::fuzz
