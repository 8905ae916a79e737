#include "viz/viewer/differences.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace gputwin::viz {
namespace {

std::map<std::string, Seconds> mean_times(const LoadedTimeline& timeline) {
  std::map<std::string, Seconds> times;
  if (timeline.cards == 0) return times;
  for (const Kind& kind : timeline.kinds) times[kind.name] = kind.time / timeline.cards;
  times["no work"] = timeline.period.length() * (1 - timeline.mean_busy_share(timeline.period));
  return times;
}

}  // namespace

std::string Difference::change() const {
  if (std::abs(second - first) <= 5e-4 * std::abs(first)) return "same";
  if (key == "fits") return "";
  if (first == 0) return "new";
  const double ratio = second / first;
  return ratio >= 10 ? fmt::format("{:.0f} x", ratio) : fmt::format("{:+.1f}%", 100 * (ratio - 1));
}

std::vector<Difference> figure_differences(const Run& first, const Run& second) {
  std::vector<Difference> differences;
  if (!first.digest || !second.digest) return differences;
  for (const Digest::Figure& figure : first.digest->figures) {
    const auto other = std::ranges::find(second.digest->figures, figure.key, &Digest::Figure::key);
    if (other != second.digest->figures.end() && !(figure.is_usual && other->is_usual))
      differences.push_back({figure.label, figure.key, figure.value, other->value});
  }
  return differences;
}

std::vector<Difference> kind_differences(const LoadedTimeline& first, const LoadedTimeline& second) {
  auto before = mean_times(first);
  auto after = mean_times(second);
  for (const auto& [kind, time] : after) before.try_emplace(kind);
  std::vector<Difference> differences;
  differences.reserve(before.size());
  for (const auto& [kind, time] : before) differences.push_back({kind, "time_s", time.value(), after[kind].value()});
  std::ranges::sort(differences, {}, [](const Difference& one) { return -std::abs(one.second - one.first); });
  return differences;
}

}  // namespace gputwin::viz
