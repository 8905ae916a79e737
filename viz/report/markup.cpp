#include "viz/report/markup.hpp"

#include <fmt/format.h>

#include "base/names.hpp"

namespace gputwin::viz {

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

}  // namespace gputwin::viz
