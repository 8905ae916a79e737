#pragma once

#include "viz/timeline/loaded_timeline.hpp"

namespace gputwin::viz {

/// Holds the period on screen, which never leaves the runs, and never gets shorter than a double can draw.
class Viewport {
 public:
  [[nodiscard]] Period whole() const { return whole_; }
  [[nodiscard]] Period shown() const { return shown_; }

  /// What is shown stays, unless that was everything.
  void set_whole(Period whole);
  void show(Period period);
  /// A factor above 1 zooms in. The time at `anchor` stays where it is on screen.
  void zoom(double factor, Seconds anchor);
  void pan(Seconds distance) { show({shown_.from + distance, shown_.to + distance}); }
  /// Brings the period into view, and zooms only if it would be hard to see.
  void reveal(Period period);

 private:
  [[nodiscard]] Seconds allowed(Seconds length) const;

  Period whole_{Seconds(), Seconds(1)};
  Period shown_ = whole_;
};

}  // namespace gputwin::viz
