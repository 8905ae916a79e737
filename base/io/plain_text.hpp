#pragma once

#include <string>
#include <string_view>

namespace gputwin::inline base {

bool has_byte_order_mark(std::string_view bytes);
/// Gives UTF-8 without a byte order mark. Bytes that are no text are refused; the error does not name the file.
std::string text_of(std::string bytes);
bool is_utf8(std::string_view text);

/// Every line ends with a line feed, and spaces that do not break are plain ones.
std::string with_plain_spacing(std::string_view text);
/// Trims the text, also of the spaces that do not break, which come with text pasted from a page or a spreadsheet.
std::string_view without_blanks(std::string_view text);

/// A reader that keeps something of each line calls this before it starts.
void check_line_count(std::string_view text, std::string_view origin);

}  // namespace gputwin::inline base
