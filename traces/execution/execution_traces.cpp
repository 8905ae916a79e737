#include "traces/execution/execution_traces.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <functional>
#include <optional>
#include <regex>
#include <string>

#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/io/plain_text.hpp"
#include "base/io/quantity_text.hpp"
#include "base/limits.hpp"
#include "base/transformed.hpp"

namespace gputwin::traces {
namespace fs = std::filesystem;
namespace {

std::string shown(const fs::path& path) { return printable(path.string(), PATH_MAX); }

/// A Chakra file begins with a length, which may happen to be a brace; a quotation mark never follows it.
bool is_json(std::string_view bytes) {
  if (has_byte_order_mark(bytes)) return true;
  const std::string_view text = trimmed(bytes.substr(0, 4096));
  if (text.size() < 2 || (text[0] != '{' && text[0] != '[')) return false;
  const std::string_view rest = trimmed(text.substr(1));
  return rest.find_first_of("\"{}]") == 0;
}

RankTrace read_trace(const fs::path& path, int rank) {
  try {
    std::string bytes = read_file_bytes(path, limits::execution_trace_bytes);
    RankTrace trace =
        is_json(bytes) ? read_profiler_trace(text_of(std::move(bytes)), rank) : read_chakra_trace(bytes, rank);
    trace.file = shown(path);
    return trace;
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", shown(path), error.what()));
  }
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (const fs::path& file : fs::directory_iterator(folder, error)) {
    const fs::path kind = (file.extension() == ".gz" ? file.stem() : file).extension();
    if ((kind == ".json" || kind == ".et") && !file.filename().string().starts_with('.') &&
        fs::is_regular_file(file, error))
      files.push_back(file);
  }
  std::ranges::sort(files);
  // Chakra traces often have a configuration in JSON beside them.
  const auto is_chakra = [](const fs::path& file) {
    return file.extension() == ".et" || file.stem().extension() == ".et";
  };
  if (std::ranges::any_of(files, is_chakra)) std::erase_if(files, std::not_fn(is_chakra));
  if (files.empty())
    throw InputError(
        fmt::format("{}: this folder has no .json, .json.gz or .et file; name the traces' folder", shown(folder)));
  return files;
}

bool has_transfers(const RankTrace& trace) {
  return std::ranges::find(trace.ops, TracedKind::transfer, &TracedOp::kind) != trace.ops.end();
}

std::vector<RankTrace> read_traces(const std::vector<fs::path>& files) {
  const std::vector<FileRank> names = ranks_in_names(files);
  std::vector<RankTrace> traces;
  for (std::size_t i = 0; i < files.size(); ++i) {
    RankTrace& trace = traces.emplace_back(read_trace(files[i], names[i].rank));
    const bool states_rank = trace.clock && trace.world > 0;
    if (states_rank) continue;
    // A process that talks to no other is alone, and the number in a name such as lora_rank16 is something else.
    if (files.size() == 1 && trace.world == 0 && !has_transfers(trace)) trace.rank = 0;
    if (!names[i].guessed) continue;
    if (trace.rank >= std::ssize(files) && !has_transfers(trace)) {
      throw InputError(fmt::format(
          "{}: this names no rank and talks to no other, so it may be another recording of one process; replay one "
          "file, or name the files rank0, rank1 and so on",
          trace.file));
    }
    trace.assumed.emplace_back(
        "the number in which the files' names differ is the rank; name them rank0, rank1 and so on");
  }
  return traces;
}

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

std::vector<int> numbers_from_the_end(const fs::path& file) {
  const std::string name = file.filename().string();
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

std::vector<FileRank> ranks_in_names(const std::vector<fs::path>& files) {
  const std::vector<std::vector<int>> numbers = transformed(files, numbers_from_the_end);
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

std::vector<RankTrace> read_execution_traces(const fs::path& path) {
  std::error_code error;
  std::vector<RankTrace> traces = read_traces(fs::is_directory(path, error) ? files_in(path) : std::vector{path});
  std::ranges::sort(traces, {}, [](const RankTrace& trace) { return std::tie(trace.rank, trace.file); });
  for (std::size_t i = 1; i < traces.size(); ++i) {
    const RankTrace& earlier = traces[i - 1];
    const RankTrace& trace = traces[i];
    if (earlier.rank == trace.rank) {
      throw InputError(fmt::format("{}: this is rank {}, and so is {}; keep one trace for each rank in the folder",
                                   trace.file, trace.rank, earlier.file));
    }
    const auto steps = [](const RankTrace& of) { return of.clock ? of.clock->steps : -1; };
    if (earlier.world != trace.world || steps(earlier) != steps(trace)) {
      throw InputError(
          fmt::format("{}: this has other ranks or steps than {}; keep the traces of one recording in the folder",
                      trace.file, earlier.file));
    }
  }
  return traces;
}

}  // namespace gputwin::traces
