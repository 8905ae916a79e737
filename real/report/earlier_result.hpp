#pragma once

#include <filesystem>
#include <string_view>

namespace gputwin::real {

// A run that fails must neither destroy the result before it, nor leave that to be taken for its own.

/// In the folder of the jobs' own files, it shows that a run may move or remove them.
inline constexpr std::string_view own_folder_mark = ".made-by-gputwin";

/// Moves the files of a run that has a result into `earlier-result/`.
void set_earlier_result_aside(const std::filesystem::path& folder);
void drop_earlier_result(const std::filesystem::path& folder);

}  // namespace gputwin::real
