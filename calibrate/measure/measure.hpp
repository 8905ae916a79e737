#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "real/options.hpp"

namespace gputwin::calibrate {

struct MeasureOptions {
  /// The other ranks start with these arguments, as they were given.
  std::vector<std::string> arguments;
  std::string profile;
  std::optional<std::string> cluster;
  real::BackendKind backend = real::BackendKind::cuda;
  bool quick = false;
  bool json = false;
  bool shows_progress = false;
};

/// Surveys the devices, and writes a profile of whatever was measured, even if the survey ended early. Returns the
/// exit status.
int measure(const MeasureOptions& options, std::ostream& out, std::ostream& log);

}  // namespace gputwin::calibrate
