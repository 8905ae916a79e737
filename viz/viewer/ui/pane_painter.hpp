#pragma once

#include <algorithm>

#include "viz/timeline/blocks.hpp"
#include "viz/viewer/ui/screen.hpp"

namespace gputwin::viz {

inline constexpr Colour level_colour = 0x7C93AB;

struct Ruler {
  Period period;
  float left = 0;
  float width = 1;

  /// Far outside, a float would lose the part that is on screen, so it stops just past the sides.
  [[nodiscard]] float x(Seconds time) const {
    return left + static_cast<float>(std::clamp(period.part_at(time) * width, -4.0, width + 4.0));
  }
  [[nodiscard]] Seconds time(float at) const { return period.at((at - left) / width); }
  [[nodiscard]] Seconds length(float pixels) const { return period.length() * (pixels / width); }
};

/// Draws the rows of one pane that are on screen. Its cost follows their pixels, not their spans.
class PanePainter {
 public:
  PanePainter(const Scene& scene, std::size_t pane, const PaneLayout& layout);

  void paint_all();

 private:
  [[nodiscard]] float top_of(int position) const;
  [[nodiscard]] Box box_of(SpanPlace place) const;
  void paint_label(const Row& row, const Box& box) const;
  void paint_row(const Row& row, const Box& box);
  void paint_lane(int index, const Box& box);
  void paint_counter(const LoadedCounter& counter, double full, const Box& box) const;
  void paint_busy(const std::vector<int>& gpus, const Box& box) const;
  void paint_gap() const;
  void paint_arrows() const;
  void paint_arrow(const Message& message, unsigned opacity) const;

  const Scene& scene_;
  const Pane& pane_;
  const LoadedTimeline& timeline_;
  std::optional<SpanPlace> selected_;
  PaneLayout layout_;
  Ruler ruler_;
  std::vector<Colour> colours_;
  std::vector<bool> shaded_;
  std::vector<Block> blocks_;
};

}  // namespace gputwin::viz
