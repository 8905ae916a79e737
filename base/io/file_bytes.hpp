#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

namespace gputwin::inline base {

/// Gives what a file or a pipe holds, with gzip unpacked. More than `most` bytes are refused, and a file's are never
/// held. Errors do not name the file.
std::string read_file_bytes(const std::filesystem::path& path, std::size_t most);

}  // namespace gputwin::inline base
