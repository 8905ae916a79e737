#pragma once

#include <map>
#include <unordered_map>

#include "viz/timeline/loaded_timeline.hpp"

namespace gputwin::viz {

/// Holds the parts of a Chrome trace event that gputwin writes.
struct TraceEvent {
  char phase = 0;
  Word name = none;
  Word category = none;
  std::int64_t process = 0;
  std::int64_t thread = 0;
  std::optional<Seconds> start;
  std::optional<Seconds> duration;
  std::optional<std::uint64_t> message;
  bool sends = false;
  Notes notes;
};

/// Puts events, which may come in any order, into the lanes of a timeline whose words and notes they refer to.
class TimelineBuilder {
 public:
  explicit TimelineBuilder(LoadedTimeline& timeline) : timeline_(timeline) {}

  /// Throws InputError without the place.
  void add(const TraceEvent& event);
  void finish();

 private:
  void add_label(const TraceEvent& event);
  void add_span(const TraceEvent& event);
  void add_point(const TraceEvent& event);
  int gpu_of(std::int64_t process);
  LoadedLane& lane_of(const TraceEvent& event);
  void finish_lanes();
  void finish_gpus();
  void finish_counters();
  void join_messages();

  LoadedTimeline& timeline_;
  /// Each gives a position in a list of the timeline.
  std::unordered_map<std::int64_t, int> gpus_;
  std::map<std::pair<std::int64_t, std::int64_t>, int> lanes_;
  std::unordered_map<Word, std::uint32_t> kinds_;
  std::map<std::pair<std::int64_t, Word>, int> counters_;
  /// Until the end a span's `message` is twice its number here, plus one for a send.
  std::unordered_map<std::uint64_t, std::uint32_t> messages_;
  std::pair<std::int64_t, std::int64_t> latest_thread_;
  int latest_lane_ = -1;
  std::size_t events_ = 0;
};

}  // namespace gputwin::viz
