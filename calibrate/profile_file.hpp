#pragma once

#include <string>

#include "hardware/profile.hpp"

namespace gputwin::calibrate {

/// The profile that an output file already holds, which keeps all that is not replaced; empty if there is no file.
/// Throws InputError rather than have any other file written over.
Profile profile_to_extend(const std::string& path);

/// For people: its measurements with their residuals, its constants, and its notes.
std::string describe_profile(const Profile& profile);

}  // namespace gputwin::calibrate
