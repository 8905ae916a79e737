#include "base/io/text_table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/io/quantity_text.hpp"
#include "base/text.hpp"

namespace gputwin::inline base {

void TextTable::add(std::vector<std::string> row) {
  row.resize(alignment_.size());
  for (std::string& cell : row) cell = printable(cell, cell.size());
  rows_.push_back(std::move(row));
}

std::string TextTable::text() const {
  std::vector<std::size_t> widths(alignment_.size());
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      text += alignment_[i] == 'l' ? fmt::format("{:<{}}  ", row[i], widths[i])
                                   : fmt::format("{:>{}}  ", row[i], widths[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string amount_text(double amount) { return amount >= 100 ? grouped_text(amount) : fmt::format("{:.3g}", amount); }

std::string counted(double count, std::string_view noun, std::string_view plural_ending) {
  return fmt::format("{} {}{}", grouped_text(count), noun, count == 1 ? "" : plural_ending);
}

}  // namespace gputwin::inline base
