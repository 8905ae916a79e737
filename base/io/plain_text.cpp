#include "base/io/plain_text.hpp"

#include <boost/locale/encoding_utf.hpp>
#include <fmt/format.h>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace gputwin::inline base {
namespace {

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";
constexpr std::string_view little_endian_mark = "\xFF\xFE";
constexpr std::string_view big_endian_mark = "\xFE\xFF";

std::string from_utf16(std::string_view bytes) {
  const bool big_endian = bytes.starts_with(big_endian_mark);
  std::u16string units;
  for (std::size_t i = big_endian_mark.size(); i + 1 < bytes.size(); i += 2) {
    const unsigned first = static_cast<unsigned char>(bytes[i]);
    const unsigned second = static_cast<unsigned char>(bytes[i + 1]);
    units.push_back(static_cast<char16_t>(big_endian ? (first << 8U) | second : (second << 8U) | first));
  }
  return boost::locale::conv::utf_to_utf<char>(units);
}

}  // namespace

bool has_byte_order_mark(std::string_view bytes) {
  return bytes.starts_with(utf8_mark) || bytes.starts_with(little_endian_mark) || bytes.starts_with(big_endian_mark);
}

std::string text_of(std::string bytes) {
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xD0\xCF\x11\xE0")) {
    throw InputError("this is a workbook or a zip archive; save the sheet as CSV, or unpack the file");
  }
  if (bytes.starts_with(little_endian_mark) || bytes.starts_with(big_endian_mark)) bytes = from_utf16(bytes);
  if (bytes.starts_with(utf8_mark)) bytes.erase(0, utf8_mark.size());
  if (bytes.find('\0') != std::string::npos) throw InputError("this is not a text file; save it as UTF-8 text");
  return bytes;
}

bool is_utf8(std::string_view text) {
  namespace utf = boost::locale::utf;
  for (const char* at = text.begin(); at != text.end();) {
    if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(at, text.end()))) return false;
  }
  return true;
}

std::string with_plain_spacing(std::string_view text) {
  constexpr std::string_view no_break_space = "\u00a0";
  std::string plain;
  plain.reserve(text.size());
  while (!text.empty()) {
    const bool is_space = text.starts_with(no_break_space);
    const char letter = text.front() == '\r' ? '\n' : text.front();
    plain += is_space ? ' ' : letter;
    text.remove_prefix(is_space || text.starts_with("\r\n") ? 2 : 1);
  }
  return plain;
}

std::string_view without_blanks(std::string_view text) {
  const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (text.empty() || (is_visible(text.front()) && is_visible(text.back()))) return text;
  for (std::size_t before = std::string_view::npos; text.size() < before;) {
    before = text.size();
    text = trimmed(text);
    for (const std::string_view blank : {"\u00a0", "\u202f", "\u200b", "\ufeff"}) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

void check_line_count(std::string_view text, std::string_view origin) {
  for (const char ending : {'\n', '\r'}) {
    int lines = 0;
    for (auto at = text.find(ending); at != std::string_view::npos && lines <= limits::lines;
         at = text.find(ending, at + 1))
      ++lines;
    if (lines > limits::lines) {
      throw InputError(fmt::format("{}: more than the limit of {} lines; give a part of it", origin, limits::lines));
    }
  }
}

}  // namespace gputwin::inline base
