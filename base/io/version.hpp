#pragma once

#include <limits>
#include <string>

#include "base/io/field.hpp"

namespace gputwin::inline base {

inline constexpr int scenario_version = 2;
inline constexpr int profile_version = 1;
inline constexpr int result_version = 1;
inline constexpr int timeline_version = 1;

/// Call before looking at other keys, so that a newer file is refused for its version and not for a new key.
inline void check_version(const Field& document, int newest) {
  const auto version = document.find("version");
  if (version && version->integer(1, std::numeric_limits<int>::max()) > newest) {
    version->fail("this gputwin reads versions up to " + std::to_string(newest) + "; use a newer gputwin");
  }
}

/// Gives the version of the scenario in which the field lies. One that states none is of the newest.
inline int scenario_version_of(const Field& field) {
  const Field root = field.root();
  return root.is_object() && root.has("version") ? root["version"].integer(1, scenario_version) : scenario_version;
}

}  // namespace gputwin::inline base
