#pragma once

#include "base/io/files.hpp"
#include "calibrate/import/import.hpp"
#include "tests/support/support.hpp"

namespace gputwin::calibrate {

inline std::string sample(const std::string& name) { return source_path("calibrate/samples/" + name); }

inline Findings import_file(const std::filesystem::path& path, const ImportHints& hints = {}) {
  return import_files({path}, hints).files.front();
}

template <class Constants>
double setting_of(const std::vector<Profile::Entry>& entries, std::string_view target, std::string_view name) {
  for (const Profile::Entry& entry : entries) {
    for (const auto& [index, value] : entry.settings) {
      if (entry.target == target && constants_of(Constants{})[index].name == name) return value;
    }
  }
  ADD_FAILURE() << "no " << name << " for " << target;
  return 0;
}

}  // namespace gputwin::calibrate
