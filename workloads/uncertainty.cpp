#include "workloads/uncertainty.hpp"

#include <algorithm>
#include <cmath>

#include "base/io/quantity_text.hpp"
#include "base/transformed.hpp"

namespace gputwin::inline workloads {
namespace {

std::vector<Seconds> ascending(std::vector<Seconds> times) {
  std::ranges::sort(times, {}, &Seconds::value);
  return times;
}

}  // namespace

Json Confidence::range_json(Seconds time) const { return std::vector{time.value() * low, time.value() * high}; }

std::string Confidence::range_text(Seconds time) const { return to_text(time * low) + " to " + to_text(time * high); }

Seconds Repeats::median() const { return ascending(times).at((times.size() - 1) / 2); }
Seconds Repeats::least() const { return std::ranges::min(times); }
Seconds Repeats::most() const { return std::ranges::max(times); }

double Repeats::spread() const {
  const std::vector<Seconds> sorted = ascending(times);
  const auto quantile = [&](double share) {
    const double position = share * static_cast<double>(sorted.size() - 1);
    return std::lerp(sorted[static_cast<std::size_t>(position)].value(),
                     sorted[static_cast<std::size_t>(std::ceil(position))].value(), position - std::floor(position));
  };
  return (quantile(0.75) - quantile(0.25)) / 2 / median().value();
}

Json Repeats::range_json() const { return std::vector{least().value(), most().value()}; }

Json Repeats::json() const {
  return Json::object({{"times_s", transformed(times, &Seconds::value)}, {"spread", spread()}});
}

}  // namespace gputwin::inline workloads
