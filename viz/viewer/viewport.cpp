#include "viz/viewer/viewport.hpp"

#include <algorithm>
#include <cmath>

namespace gputwin::viz {

Seconds Viewport::allowed(Seconds length) const {
  const double farthest = std::max(std::abs(whole_.from.value()), std::abs(whole_.to.value()));
  return std::min(whole_.length(), std::max({length, microseconds(0.01), Seconds(farthest * 1e-11)}));
}

void Viewport::set_whole(Period whole) {
  const bool showed_all = shown_.length() >= whole_.length() * (1 - 1e-9);
  whole_ = whole;
  show(showed_all ? whole : shown_);
}

void Viewport::show(Period period) {
  const Seconds length = allowed(period.length());
  const Seconds from = std::max(whole_.from, std::min(period.from, whole_.to - length));
  shown_ = {from, from + length};
}

void Viewport::zoom(double factor, Seconds anchor) {
  const Seconds length = allowed(shown_.length() / factor);
  const Seconds from = anchor - length * shown_.part_at(anchor);
  show({from, from + length});
}

void Viewport::reveal(Period period) {
  const double part = period.length() / shown_.length();
  const bool readable = part > 0.01 && part <= 1;
  if (readable && period.from >= shown_.from && period.to <= shown_.to) return;
  const Seconds length = readable ? shown_.length() : allowed(period.length() * 8);
  show({period.at(0.5) - length / 2, period.at(0.5) + length / 2});
}

}  // namespace gputwin::viz
