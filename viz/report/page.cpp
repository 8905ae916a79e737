#include "viz/report/page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "base/io/quantity_text.hpp"
#include "formats/summary.hpp"
#include "viz/report/charts.hpp"
#include "viz/report/style.hpp"

namespace gputwin::viz {
namespace {

constexpr std::size_t most_body_bytes = 4'800'000;
constexpr std::size_t longest_sentence = 1000;

}  // namespace

Page::Page(std::string_view title, std::string_view kind) : title_(escaped(title.empty() ? kind : title)) {
  add(fmt::format(R"(<h1>{}</h1><p class="kind">{}</p>)", title_, title.empty() ? "" : escaped(kind)));
}

void Page::add(const std::string& html) {
  const bool fits = body_.size() + html.size() < most_body_bytes;
  if (fits) body_ += html + '\n';
  is_cut_ = is_cut_ || !fits;
}

void Page::add_heading(std::string_view text) { add("<h2>" + escaped(text) + "</h2>"); }

void Page::add_verdict(std::string_view label, std::string_view text, bool is_warning) {
  if (text.empty()) return;
  add(fmt::format(R"(<p class="verdict{}"><b>{}:</b> {}</p>)", is_warning ? " bad" : "", escaped(label),
                  escaped(text, longest_sentence)));
}

void Page::add_preformatted(const std::string& text) {
  std::string html = "<pre>";
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) html += escaped(line, line.size()) + '\n';
  add(html + "</pre>");
}

void Page::add_figures(const std::vector<Digest::Figure>& figures) {
  std::string html = R"(<div class="figures">)";
  for (const auto& [label, key, value, remark, is_usual] : figures) {
    if (is_usual) continue;
    html += fmt::format("<div>{}<b>{}</b><small>{}</small></div>", escaped(label), figure_text(key, value),
                        escaped(remark));
  }
  add(html + "</div>");
}

void Page::add_list(const std::vector<std::string>& items, bool are_warnings) {
  constexpr std::size_t most_items = 30;
  if (items.empty()) return;
  std::string html = are_warnings ? R"(<ul class="warnings">)" : "<ul>";
  for (std::size_t item = 0; item < std::min(items.size(), most_items); ++item)
    html += "<li>" + escaped(items[item], longest_sentence) + "</li>";
  if (items.size() > most_items) html += fmt::format("<li>and {} more</li>", items.size() - most_items);
  add(html + "</ul>");
}

void Page::add_assumed(const std::vector<std::string>& assumed) {
  if (!assumed.empty()) add_heading(assumed_heading);
  add_list(assumed);
}

void Page::add_table(const std::vector<std::vector<std::string>>& rows) {
  constexpr std::size_t most_rows = 500;
  std::string html = R"(<div class="table"><table>)";
  for (std::size_t row = 0; row < std::min(rows.size(), most_rows + 1); ++row) {
    html += "<tr>";
    for (const std::string& cell : rows[row])
      html += fmt::format("<{0}>{1}</{0}>", row == 0 ? "th" : "td", escaped(cell));
    html += "</tr>\n";
  }
  html += "</table></div>";
  if (rows.size() > most_rows + 1)
    html += fmt::format("<p>These are the first {} of {} rows.</p>", most_rows, rows.size() - 1);
  add(html);
}

void Page::add_timeline(const LoadedTimeline& timeline) {
  add(timeline_html(timeline, timelines_));
  ++timelines_;
}

std::string Page::html() const {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width,initial-scale=1"><link rel="icon" href="data:,">
<title>{}</title><style>{}</style></head><body>
{}<footer>{}Written by gputwin. The files beside this one hold every figure.</footer></body></html>
)",
                     title_, report_style, body_, is_cut_ ? "Some parts are left out to keep this page small. " : "");
}

}  // namespace gputwin::viz
