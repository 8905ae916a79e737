#include "viz/report/charts.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/io/quantity_text.hpp"
#include "base/text.hpp"
#include "viz/axis.hpp"

namespace gputwin::viz {
namespace {

constexpr std::size_t most_bars = 48;

std::string piece_html(const BarChart& chart, std::size_t part, double value, double scale) {
  if (!(value > 0)) return "";
  const Colour colour = colour_of(chart.parts[part], part);
  const std::string text = figure_text(chart.key, value);
  constexpr double wide_enough = 0.2;
  const bool labelled = chart.stacked && chart.parts.size() > 1 && value / scale > wide_enough;
  return fmt::format(R"(<i style="width:{:.2f}%;background:{};color:{}" title="{}: {}">{}</i>)", 100 * value / scale,
                     css_colour(colour), css_colour(ink_on(colour)), escaped(chart.parts[part]), text,
                     labelled ? text : "");
}

std::string bar_html(const BarChart& chart, const BarChart::Bar& bar, double scale) {
  std::string pieces;
  std::vector<std::string> values;
  for (std::size_t part = 0; part < bar.values.size(); ++part) {
    const std::string piece = piece_html(chart, part, bar.values[part], scale);
    pieces += chart.stacked ? piece : R"(<div class="thin">)" + piece + "</div>";
    values.push_back(figure_text(chart.key, bar.values[part]));
  }
  if (chart.stacked) values = {figure_text(chart.key, bar.total())};
  if (bar.limit) pieces += fmt::format(R"(<b style="left:{:.2f}%"></b>)", 100 * *bar.limit / scale);
  if (bar.margin.value_or(0) > 0) {
    const double low = std::max(0.0, bar.total() - bar.margin.value_or(0));
    pieces += fmt::format(R"(<u style="left:{:.2f}%;width:{:.2f}%" title="95% confidence"></u>)", 100 * low / scale,
                          100 * (bar.total() + bar.margin.value_or(0) - low) / scale);
  }
  return fmt::format(R"(<div>{}</div><div class="{}">{}</div><div>{} <small>{}</small></div>)", escaped(bar.label),
                     chart.stacked ? "bar" : "pair", pieces, fmt::join(values, " / "), escaped(bar.remark));
}

/// This says where values fall in a line chart's picture.
class Frame {
 public:
  static constexpr double width = 520;
  static constexpr double height = 200;

  explicit Frame(const LineChart& chart) : logarithmic_(chart.logarithmic) {
    double largest = 0;
    for (const LineChart::Line& line : chart.lines) {
      for (const auto& [time, value] : line.points) {
        if (!logarithmic_ || time > 0) first_ = std::min(first_, time);
        last_ = std::max(last_, time);
        largest = std::max(largest, value);
      }
    }
    if (!(last_ > first_)) first_ = last_ > 0 ? last_ / 10 : 0;
    if (!(last_ > first_)) last_ = first_ + 1;
    constexpr double widest_ratio = 1e6;
    // Room on the left tells the least time from none.
    if (logarithmic_) first_ = std::max(first_ / 3, last_ / widest_ratio);
    levels_ = number_ticks(largest, 5);
  }

  [[nodiscard]] double x(double time) const {
    const double part = logarithmic_ ? std::log(std::max(time, first_) / first_) / std::log(last_ / first_)
                                     : (time - first_) / (last_ - first_);
    return left + part * (right - left);
  }
  [[nodiscard]] double y(double value) const { return bottom - value / levels_.back().value * (bottom - top); }

  [[nodiscard]] std::string grid() const {
    std::string svg;
    for (const auto& [value, label] : levels_) {
      svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/><text x="{}" y="{:.1f}" text-anchor="end">{}</text>)",
                         left, y(value), right, left - 6, y(value) + 4, label);
    }
    for (const auto& [time, label] : times()) {
      svg += fmt::format(
          R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}" text-anchor="middle">{4}</text>)",
          x(time), top, bottom, bottom + 16, label);
    }
    return svg;
  }

 private:
  static constexpr double left = 56;
  static constexpr double right = width - 24;
  static constexpr double top = 8;
  static constexpr double bottom = height - 22;

  [[nodiscard]] std::vector<Tick> times() const {
    if (!logarithmic_) return time_ticks({Seconds(first_), Seconds(last_)}, 7);
    std::vector<Tick> ticks{{1e-3, "1 ms"}, {0.01, "10 ms"}, {0.1, "0.1 s"},   {1, "1 s"},
                            {10, "10 s"},   {60, "1 min"},   {600, "10 min"},  {3600, "1 h"},
                            {21600, "6 h"}, {86400, "1 d"},  {864000, "10 d"}, {8640000, "100 d"}};
    std::erase_if(ticks, [this](const Tick& tick) { return tick.value < first_ || tick.value > last_; });
    std::erase_if(ticks, [this](const Tick& tick) { return x(tick.value) < left + 40; });
    if (ticks.size() < 2) ticks = {{last_, to_text(Seconds(last_))}};
    ticks.push_back({first_, "≤ " + to_text(Seconds(first_))});
    return ticks;
  }

  bool logarithmic_;
  double first_ = std::numeric_limits<double>::infinity();
  double last_ = 0;
  std::vector<Tick> levels_;
};

}  // namespace

std::string escaped(std::string_view text, std::size_t longest) {
  std::string html;
  for (const char letter : printable(text, longest)) {
    if (std::string_view("&<>\"'").find(letter) == std::string_view::npos) {
      html += letter;
    } else {
      html += fmt::format("&#{};", static_cast<int>(letter));
    }
  }
  return html;
}

std::string css_colour(Colour colour) { return fmt::format("#{:06x}", colour); }

std::string swatch(std::string_view name, Colour colour) {
  return fmt::format(R"(<span><i style="background:{}"></i>{}</span>)", css_colour(colour), escaped(name));
}

std::string chart_html(const BarChart& chart) {
  std::string legend;
  for (std::size_t part = 0; part < chart.parts.size() && chart.parts.size() > 1; ++part) {
    if (chart.uses(part)) legend += swatch(chart.parts[part], colour_of(chart.parts[part], part));
  }
  const double scale = chart.scale();
  std::string bars;
  for (const BarChart::Bar& bar : std::span(chart.bars).first(std::min(most_bars, chart.bars.size())))
    bars += bar_html(chart, bar, scale) + '\n';
  return fmt::format(
      R"(<figure><figcaption>{}{}</figcaption><div class="legend">{}</div><div class="bars">{}</div></figure>)",
      escaped(chart.title),
      chart.bars.size() > most_bars ? fmt::format(" (the first {} of {})", most_bars, chart.bars.size()) : "", legend,
      bars);
}

std::string chart_html(const LineChart& chart) {
  const Frame frame(chart);
  std::string legend;
  std::string svg = frame.grid();
  for (std::size_t index = 0; index < chart.lines.size(); ++index) {
    const LineChart::Line& line = chart.lines[index];
    std::string path;
    for (const auto& [time, value] : line.points)
      path +=
          fmt::format(fmt::runtime(path.empty() ? "M{:.1f} {:.1f}" : "H{:.1f}V{:.1f}"), frame.x(time), frame.y(value));
    // The first is wider, so that it shows where another lies on it.
    svg += fmt::format(R"(<path fill="none" stroke="{}" stroke-width="{}" d="{}"/>)", css_colour(colour_of("", index)),
                       index == 0 && chart.lines.size() > 1 ? 3 : 1.5, path);
    if (!line.name.empty()) legend += swatch(line.name, colour_of("", index));
  }
  return fmt::format(
      R"(<figure class="half"><figcaption>{0}</figcaption><div class="legend">{1}</div><svg role="img" aria-label="{0}" viewBox="0 0 {2} {3}">{4}</svg></figure>)",
      escaped(chart.title), legend, Frame::width, Frame::height, svg);
}

}  // namespace gputwin::viz
