#pragma once

#include <filesystem>
#include <vector>

#include "calibrate/import/findings.hpp"
#include "hardware/profile.hpp"

namespace gputwin::calibrate {

struct Import {
  std::vector<Findings> files;
  /// It merges the profiles among the files, and then the measurements and notes of the others. It is not yet fitted.
  Profile profile;
  std::optional<NetworkKind> network;
};

/// Each file fills in what the others leave out: a measurement's GPU, and its nodes' NICs. A file without
/// results is skipped with a note, unless every file is such a one.
Import import_files(const std::vector<std::filesystem::path>& paths, const ImportHints& hints);

/// Takes out of a profile the measurements that a later one replaces, with the notes and guesses about their files.
void forget_superseded(Profile& earlier, const Profile& later);

}  // namespace gputwin::calibrate
