#pragma once

#include <filesystem>
#include <string_view>

#include "viz/trace/trace.hpp"

namespace gputwin::viz {

/// Reads a timeline.json, gzipped or not, without holding its text. Throws InputError for any other file.
Trace read_trace_file(const std::filesystem::path& path);
Trace read_trace_text(std::string_view text, const std::string& origin = "the timeline");

}  // namespace gputwin::viz
