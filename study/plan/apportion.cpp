#include "study/plan/apportion.hpp"

#include <algorithm>
#include <cstdint>

#include "base/transformed.hpp"

namespace gputwin::study {
namespace {

int units_within(const Recipient& recipient, double load) {
  const double room = (load - recipient.base) / std::max(recipient.each, std::numeric_limits<double>::min());
  return static_cast<int>(std::clamp<double>(room, recipient.least, recipient.most));
}

std::int64_t all_units_within(std::span<const Recipient> recipients, double load) {
  std::int64_t units = 0;
  for (const Recipient& recipient : recipients) units += std::int64_t{recipient.count} * units_within(recipient, load);
  return units;
}

}  // namespace

std::optional<std::vector<Portion>> apportion(std::span<const Recipient> recipients, int total) {
  double low = std::numeric_limits<double>::max();
  double high = std::numeric_limits<double>::lowest();
  for (const Recipient& recipient : recipients) {
    if (recipient.most < recipient.least) return std::nullopt;
    low = std::min(low, recipient.base);
    high = std::max(high, recipient.base + recipient.each * (total + 1.0));
  }
  std::int64_t left = total - all_units_within(recipients, low);
  if (left < 0) return std::nullopt;
  // Bisection on the load hands out all but the last few units. Each of those then goes where it makes the least load.
  for (int halving = 0; halving < 50 && left > std::ssize(recipients); ++halving) {
    const double middle = (low + high) / 2;
    const std::int64_t rest = total - all_units_within(recipients, middle);
    if (rest < 0) {
      high = middle;
    } else {
      low = middle;
      left = rest;
    }
  }
  auto portions = transformed(recipients, [&](const Recipient& one) { return Portion{units_within(one, low)}; });
  while (left > 0) {
    std::size_t lightest = recipients.size();
    double least_load = std::numeric_limits<double>::infinity();
    for (std::size_t i = 0; i < recipients.size(); ++i) {
      const double load = recipients[i].base + recipients[i].each * (portions[i].units + 1.0);
      if (portions[i].units >= recipients[i].most || load >= least_load) continue;
      lightest = i;
      least_load = load;
    }
    if (lightest == recipients.size()) return std::nullopt;
    if (left < recipients[lightest].count) {
      portions[lightest].extra = static_cast<int>(left);
      break;
    }
    ++portions[lightest].units;
    left -= recipients[lightest].count;
  }
  return portions;
}

}  // namespace gputwin::study
