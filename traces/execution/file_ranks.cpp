#include "traces/execution/file_ranks.hpp"

#include <algorithm>
#include <optional>
#include <regex>
#include <string>

#include "base/io/quantity_text.hpp"
#include "base/limits.hpp"

namespace gputwin::traces {
namespace {

/// A number that is too large for a rank is a time stamp or a process id.
int rank_of(const std::string& digits) {
  const double number = parse_number(digits).value_or(0);
  return number < limits::gpus ? static_cast<int>(number) : 0;
}

std::optional<int> stated_rank(const std::string& name) {
  static const std::regex after_word(R"(rank[-_=. ]?(\d+))", std::regex::icase);
  static const std::regex of_chakra(R"(\.(\d+)\.et(\.gz)?$)");
  std::smatch match;
  if (std::regex_search(name, match, after_word) || std::regex_search(name, match, of_chakra))
    return rank_of(match.str(1));
  return std::nullopt;
}

std::vector<int> numbers_from_the_end(const std::string& name) {
  static const std::regex digits(R"(\d+)");
  std::vector<int> numbers;
  for (std::sregex_iterator match(name.begin(), name.end(), digits); match != std::sregex_iterator(); ++match)
    numbers.push_back(rank_of(match->str()));
  std::ranges::reverse(numbers);
  return numbers;
}

/// Gives nothing if the names have no number that differs.
std::optional<std::size_t> last_differing(const std::vector<std::vector<int>>& numbers) {
  const std::size_t shared = std::ranges::min(numbers, {}, &std::vector<int>::size).size();
  for (std::size_t at = 0; at < shared; ++at) {
    if (std::ranges::any_of(numbers, [&](const auto& of_file) { return of_file[at] != numbers.front()[at]; }))
      return at;
  }
  return std::nullopt;
}

}  // namespace

std::vector<FileRank> ranks_in_names(const std::vector<std::filesystem::path>& files) {
  std::vector<std::vector<int>> numbers;
  numbers.reserve(files.size());
  for (const auto& file : files) numbers.push_back(numbers_from_the_end(file.filename().string()));
  const std::optional<std::size_t> differing = last_differing(numbers);
  std::vector<FileRank> ranks(files.size());
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (const auto stated = stated_rank(files[i].filename().string())) {
      ranks[i].rank = *stated;
    } else if (differing) {
      ranks[i] = {.rank = numbers[i][*differing], .guessed = true};
    }
  }
  return ranks;
}

}  // namespace gputwin::traces
