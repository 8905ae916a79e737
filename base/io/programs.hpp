#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace gputwin::inline base {

using Environment = std::map<std::string, std::string>;

/// As a shell reports it.
inline constexpr int cannot_start_status = 127;

inline std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

/// In the folder of the running program.
inline std::filesystem::path program_beside(std::string_view name) { return own_program().replace_filename(name); }

Environment whole_environment();

/// Starts a program from the PATH with no input, and with these variables on top of this process's own. It gets
/// `orphan_signal` if this process dies. `prepare` runs in the child first, and says whether to go on.
/// Returns what fork does in the parent.
pid_t start_program(std::vector<std::string> words, Environment environment, int orphan_signal,
                    const std::function<bool()>& prepare);

}  // namespace gputwin::inline base
