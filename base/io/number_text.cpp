#include "base/io/number_text.hpp"

#include <boost/algorithm/string/replace.hpp>

#include <algorithm>

namespace gputwin::inline base {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
constexpr std::string_view number_marks = "., ";

/// A grouped number has one to three digits, and then threes.
bool is_grouped(std::string_view number) {
  const std::size_t first = number.find_first_of(number_marks);
  if (first == 0 || first > 3 || number[0] == '0' || (number.size() - first) % 4 != 0) return false;
  for (std::size_t at = first; at < number.size(); at += 4) {
    if (number[at] != number[first] || number.substr(at + 1, 3).find_first_of(number_marks) != std::string_view::npos)
      return false;
  }
  return true;
}

bool starts_with_exponent(std::string_view rest) {
  return rest.find_first_of("eE") == 0 && rest.find_first_of("+-0123456789") == 1;
}

}  // namespace

WrittenNumber::WrittenNumber(std::string_view text) : plain(text) {
  constexpr std::size_t longest = 100;
  if (text.size() > longest || text.find_first_not_of(decimal_digits) == std::string_view::npos) return;
  if (text.find_first_of("'\xC2\xE2") != std::string_view::npos) {
    for (const char* space : {"'", "’", "\u00a0", "\u202f"}) boost::replace_all(plain, space, " ");
  }
  const std::size_t start = plain.find_first_of("+-") == 0 ? 1 : 0;
  const std::string_view written = std::string_view(plain).substr(start);
  const std::string_view run = written.substr(0, written.find_first_not_of("0123456789., "));
  std::string number(run.substr(0, run.find_last_of(decimal_digits) + 1));
  const std::size_t length = number.size();
  const std::size_t first = number.find_first_of(number_marks);
  const std::size_t last = number.find_last_of(number_marks);
  if (first == std::string_view::npos) return;
  if (first == last && number[last] != ' ') {
    decimal_mark = number[last];
    if (is_grouped(number) && !starts_with_exponent(written.substr(length))) group_mark = decimal_mark;
  } else if (is_grouped(number)) {
    group_mark = number[first];
  } else if (number[last] != ' ' && number[last] != number[first] && is_grouped(number.substr(0, last))) {
    decimal_mark = number[last];
    group_mark = number[first];
  }
  if (!ambiguous()) std::erase(number, group_mark);
  std::ranges::replace(number, decimal_mark, '.');
  plain.replace(start, length, number);
}

std::string WrittenNumber::as_thousands() const { return boost::replace_first_copy(plain, ".", ""); }

}  // namespace gputwin::inline base
