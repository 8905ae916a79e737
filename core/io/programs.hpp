#pragma once

#include <filesystem>
#include <string_view>

namespace gputwin {

inline std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

/// In the folder of the running program.
inline std::filesystem::path program_beside(std::string_view name) { return own_program().replace_filename(name); }

}  // namespace gputwin
