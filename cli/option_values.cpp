#include "cli/option_values.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/io/quantity_text.hpp"
#include "base/names.hpp"

namespace gputwin::cli {

std::optional<Seconds> option_time(std::string_view option, const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  try {
    const auto time = parse_quantity<Seconds>(*text);
    if (!time.positive()) throw InputError("this must be above zero");
    return time;
  } catch (const InputError& error) {
    throw InputError(fmt::format("{} {}: {}", option, printable(*text), error.what()));
  }
}

Field option_field(std::string_view option, const std::string& value) {
  const bool structured = value.starts_with('{') || value.starts_with('[');
  return {structured ? Json(value) : Json::parse_or_text(value), std::string(option)};
}

}  // namespace gputwin::cli
