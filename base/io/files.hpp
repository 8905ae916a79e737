#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace gputwin::inline base {

/// Gives the file's text as UTF-8, without a byte order mark. UTF-16 is converted, and gzip unpacked.
std::string read_text_file(const std::filesystem::path& path);

struct OutputFile {
  std::string name;
  std::string text;
};

/// Creates the folder if need be. No file is replaced until every one has been written in full.
void write_files(const std::filesystem::path& folder, const std::vector<OutputFile>& files);
inline void write_file(const std::filesystem::path& path, const std::string& text) {
  write_files(path.has_parent_path() ? path.parent_path() : ".", {{path.filename().string(), text}});
}

}  // namespace gputwin::inline base
