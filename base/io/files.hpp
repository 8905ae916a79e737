#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "base/pinned.hpp"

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

/// Gives what a file or a pipe holds, with gzip unpacked. More than `most` bytes are refused, and a file's are never
/// held. Errors do not name the file.
std::string read_file_bytes(const std::filesystem::path& path, std::size_t most);

/// The folder starts empty, and lasts as long as this object.
class TemporaryFolder : Pinned {
 public:
  TemporaryFolder();
  ~TemporaryFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace gputwin::inline base
