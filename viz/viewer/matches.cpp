#include "viz/viewer/matches.hpp"

#include <algorithm>
#include <cctype>
#include <sstream>
#include <tuple>

#include "base/text.hpp"

namespace gputwin::viz {
namespace {

/// Each word of the query has a bit.
using Found = std::uint32_t;

class Query {
 public:
  Query(const LoadedTimeline& timeline, std::string_view text) : timeline_(timeline) {
    std::istringstream stream(lower_case(text));
    for (std::string word; words_.size() < most_words && stream >> word;) words_.push_back(word);
    for (Word word = 0; word < timeline.words.size(); ++word) in_word_.push_back(in(timeline.words[word]));
    for (const Kind& kind : timeline.kinds) in_kind_.push_back(in(kind.name));
    for (std::size_t word = 0; word < words_.size(); ++word)
      in_critical_ |= words_[word] == "critical" ? 1U << word : 0;
  }

  [[nodiscard]] std::vector<std::uint32_t> matches_in(const LoadedLane& lane) const {
    const Found all = (1U << words_.size()) - 1;
    const Found around = in(lane.name) | in(timeline_.gpus[lane.gpu].name);
    std::vector<std::uint32_t> matches;
    for (std::uint32_t index = 0; index < lane.spans.size(); ++index) {
      const LoadedSpan& span = lane.spans[index];
      Found found = around | in_word_[span.name] | in_kind_[span.kind] | (span.notes.critical ? in_critical_ : 0);
      for (std::uint32_t note = 0; found != all && note < span.notes.count; ++note) {
        if (const Word text = timeline_.notes[span.notes.first + note].text; text != none) found |= in_word_[text];
      }
      if (found == all) matches.push_back(index);
    }
    return matches;
  }

 private:
  static constexpr std::size_t most_words = 16;

  /// A number must stand alone: "forward 3" does not find "forward 31", nor every span of "node-3:0".
  static bool holds(std::string_view text, std::string_view word) {
    if (!std::ranges::all_of(word, [](unsigned char letter) { return std::isdigit(letter) != 0; }))
      return text.find(word) != std::string_view::npos;
    for (std::size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
      const std::size_t end = at + word.size();
      if ((at == 0 || text[at - 1] == ' ') && (end == text.size() || text[end] == ' ' || text[end] == ',')) return true;
    }
    return false;
  }

  [[nodiscard]] Found in(std::string_view text) const {
    const std::string lower = lower_case(text.substr(0, text.find(" (pipeline")));
    Found found = 0;
    for (std::size_t word = 0; word < words_.size(); ++word) found |= holds(lower, words_[word]) ? 1U << word : 0;
    return found;
  }

  const LoadedTimeline& timeline_;
  std::vector<std::string> words_;
  std::vector<Found> in_word_;
  std::vector<Found> in_kind_;
  Found in_critical_ = 0;
};

}  // namespace

Matches find_spans(const LoadedTimeline& timeline, std::string_view query) {
  const Query words(timeline, query);
  Matches matches;
  for (const LoadedLane& lane : timeline.lanes) {
    matches.by_lane.push_back(words.matches_in(lane));
    matches.count += matches.by_lane.back().size();
  }
  return matches;
}

std::optional<SpanPlace> Matches::next(const LoadedTimeline& timeline, std::optional<SpanPlace> from) const {
  const auto order = [&](SpanPlace place) {
    return std::tuple(timeline.span(place).start.value(), place.lane, place.span);
  };
  std::optional<SpanPlace> best;
  for (std::uint32_t lane = 0; lane < by_lane.size(); ++lane) {
    const auto later = std::ranges::partition_point(
        by_lane[lane], [&](std::uint32_t span) { return from && order({lane, span}) <= order(*from); });
    if (later != by_lane[lane].end() && (!best || order({lane, *later}) < order(*best))) best = {lane, *later};
  }
  return best || !from ? best : next(timeline, std::nullopt);
}

}  // namespace gputwin::viz
