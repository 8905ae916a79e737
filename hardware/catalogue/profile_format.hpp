#pragma once

#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "base/io/values.hpp"
#include "hardware/measurement.hpp"
#include "hardware/profile.hpp"

namespace gputwin::inline hardware {

Profile read_profile(const Field& field);
/// Refuses targets that are neither built in nor among `custom_gpus`, and gives loosely named GPUs their proper names.
Profile read_user_profile(const Field& field, const std::vector<std::string_view>& custom_gpus);
Json write_profile(const Profile& profile);
Schema profile_schema();
std::string profile_text(const Profile& profile);

Value<Measurement> measurement_value();

}  // namespace gputwin::inline hardware
