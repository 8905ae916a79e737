#pragma once

#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/io/programs.hpp"
#include "base/units.hpp"

namespace gputwin::inline base {

/// A program and its arguments, which no shell sees.
struct Command {
  std::vector<std::string> words;
  /// It runs there, and the two files count from there.
  std::filesystem::path folder;
  std::string output_file;
  std::string error_file;
  std::optional<Seconds> timeout;
  /// Ends it early, as a timeout does.
  std::stop_token stop;
};

/// As timeout(1) reports it.
inline constexpr int timed_out_status = 124;

/// Returns the exit status, or 128 and a signal's number. The program is told to end if this process dies.
int run_to_end(const Command& command);

}  // namespace gputwin::inline base
