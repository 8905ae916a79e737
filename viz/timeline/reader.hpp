#pragma once

#include <filesystem>
#include <string_view>

#include "viz/timeline/loaded_timeline.hpp"

namespace gputwin::viz {

/// Reads a timeline.json, gzipped or not, without holding its text. Throws InputError for any other file.
LoadedTimeline load_timeline_file(const std::filesystem::path& path);
LoadedTimeline load_timeline_text(std::string_view text, const std::string& origin = "the timeline");

}  // namespace gputwin::viz
