#pragma once

#include <filesystem>

#include "base/pinned.hpp"

namespace gputwin::inline base {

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
