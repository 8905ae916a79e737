#pragma once

#include <filesystem>
#include <forward_list>
#include <optional>
#include <string>

#include "base/io/descriptor.hpp"
#include "base/io/interrupts.hpp"
#include "base/pinned.hpp"

namespace gputwin::inline formats {

/// Keeps other processes from writing one output. The system releases it when this process dies, and children do not
/// inherit it. It makes the folders that its file needs, and takes the file and any of them that are empty away again.
class WriteLock : Pinned {
 public:
  /// Throws an InputError that starts with `subject` if the place cannot be written, or another process has the lock.
  WriteLock(const std::filesystem::path& file, const std::string& subject);

 private:
  /// Leaves the cause of a failure in errno.
  bool make_folders(const std::filesystem::path& folder);

  // Members go in reverse order: the file loses its name while it is still locked, and the folders go last,
  // the innermost first.
  std::forward_list<Transient> folders_;
  std::optional<Descriptor> descriptor_;
  std::optional<Transient> file_;
};

}  // namespace gputwin::inline formats
