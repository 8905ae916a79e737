#pragma once

#include <string>

#include "hardware/profile.hpp"

namespace gputwin::calibrate {

/// Gives the profile that an output file already holds, or an empty one if there is no file. Throws InputError rather
/// than have any other file written over.
Profile profile_to_extend(const std::string& path);

/// Describes the measurements with their residuals, the constants and the notes, for people to read.
std::string describe_profile(const Profile& profile);

}  // namespace gputwin::calibrate
