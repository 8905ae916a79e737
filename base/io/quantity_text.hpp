#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace gputwin::inline base {

/// Gives nothing unless all of the text is a finite decimal number.
std::optional<double> parse_number(std::string_view text);

/// Reads a number with its unit, such as "200Gb/s". Throws InputError with the fix; the caller adds the place. It is
/// defined for Seconds, Bytes, Bandwidth, Flops, FlopRate and Watts.
template <class Q>
Q parse_quantity(std::string_view text);

/// No real machine comes near this, and sums and products of such values stay finite.
inline constexpr double largest_quantity = 1e21;

/// Reads the value of a key or a column in the same way, and also refuses one that cannot be meant.
template <class Q>
Q parse_plausible_quantity(std::string_view text, std::string_view key);

/// Gives text that parse_quantity reads back to exactly the same value.
template <class Q>
std::string exact_text(Q quantity);

/// Gives three significant digits in the unit that suits the size.
std::string to_text(Seconds time);
std::string to_text(Bytes size);
std::string to_text(Bandwidth rate);
std::string to_text(FlopRate rate);
std::string to_text(Watts power);
std::string to_text(Joules energy);
/// Gives 8.03 B for 8,030,261,248.
std::string count_text(double count);
/// Gives 12,345 for 12345.2.
std::string grouped_text(double number);
std::string percent_text(double share);

// The key of a figure in a result or a timeline ends in its unit.

/// Gives "33.7 s" for step_time_s, and "31.0%" for mfu.
std::string figure_text(std::string_view key, double value);
/// Gives "step time" for step_time_s.
std::string figure_label(std::string_view key);
bool is_time_key(std::string_view key);

}  // namespace gputwin::inline base
