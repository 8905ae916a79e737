#include "base/io/figure_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/io/quantity_text.hpp"

namespace gputwin::inline base {

bool is_time_key(std::string_view key) { return key.ends_with("_s") && !key.ends_with("_per_s"); }

std::string figure_text(std::string_view key, double value) {
  if (key.ends_with("bytes_per_s")) return to_text(Bandwidth(value));
  if (is_time_key(key)) return to_text(Seconds(value));
  if (key.ends_with("bytes")) return to_text(Bytes(value));
  if (key.ends_with("_j")) return to_text(Joules(value));
  if (key.ends_with("_w")) return to_text(Watts(value));
  if (key == "mfu" || key.ends_with("utilization")) return fmt::format("{:.1f}%", 100 * value);
  if (key == "fits") return value == 1 ? "yes" : "NO";
  return std::abs(value) >= 100 ? count_text(value) : fmt::format("{:.3g}", value);
}

std::string figure_label(std::string_view key) {
  if (is_time_key(key) || key.ends_with("_j") || key.ends_with("_w")) key.remove_suffix(2);
  if (constexpr std::string_view bytes = "_bytes"; key.ends_with(bytes)) key.remove_suffix(bytes.size());
  std::string label(key);
  std::ranges::replace(label, '_', ' ');
  return label;
}

}  // namespace gputwin::inline base
