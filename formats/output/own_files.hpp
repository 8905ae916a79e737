#pragma once

#include <climits>
#include <filesystem>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "base/io/files.hpp"
#include "base/names.hpp"

namespace gputwin::inline formats {

/// Gives the path as a message shows it.
inline std::string shown(const std::filesystem::path& path) { return printable(path.string(), PATH_MAX); }

/// These are the files that gputwin wrote in one folder. A manifest there holds a checksum of each, so an
/// edited file is the user's. A file that the manifest does not list is known by its content.
/// Nothing here loses a file of the user's. Whoever changes the folder must have its lock, or work for the holder.
class OwnFiles {
 public:
  explicit OwnFiles(std::filesystem::path folder) : folder_(std::move(folder)) {}

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  /// A name may lead into a subfolder.
  [[nodiscard]] bool owns(const std::string& name) const;
  /// Tells whether writing under this name would cost the user a file.
  [[nodiscard]] bool is_users(const std::string& name) const;
  /// Lists those of gputwin's files that lie in the folder itself, and are not among these.
  [[nodiscard]] std::vector<std::string> names(const std::vector<OutputFile>& besides = {}) const;

  /// A file of the user's that has come into the way since it was checked for is kept under a new name, as `log` says.
  void write(const std::vector<OutputFile>& files, std::ostream& log) const;
  /// These two do nothing to a file that is not gputwin's.
  void move(const std::vector<std::pair<std::string, std::string>>& from_and_to, std::ostream& log) const;
  void remove(std::vector<std::string> names) const;
  /// Removes all of gputwin's files, and the folder if nothing else is in it.
  void remove_folder() const;

 private:
  std::filesystem::path folder_;
};

/// Tells whether replacing what is there could lose anything. An empty file, a pipe and a device hold nothing.
bool holds_data(const std::filesystem::path& path);
/// Gives the first NAME.earlier-N.EXTENSION that nothing has.
std::filesystem::path free_earlier_name(const std::filesystem::path& path);
/// Copies the file to that name, and tells `log`.
void keep_copy(const std::filesystem::path& file, std::ostream& log);

}  // namespace gputwin::inline formats
