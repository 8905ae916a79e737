#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/units.hpp"
#include "hardware/cluster.hpp"

namespace gputwin::inline workloads {

/// A fact is a detail of a span, a lane or a GPU. As in a result, the key of a number ends in its unit.
struct Fact {
  /// The key must be a string literal, since it is not copied.
  std::string_view key;
  std::variant<std::string, double> value;
};

/// A send and its receive have the same id.
struct MessageEnd {
  std::uint64_t id = 0;
  bool sends = false;
};

struct Span {
  std::string name;
  std::string category;
  Seconds start;
  Seconds duration;
  bool critical = false;
  /// Only a transfer has bytes.
  Bytes bytes;
  /// These are the parts of a pass that are not compute.
  Seconds communication;
  Seconds launch;
  /// A link carries this many bytes for each byte of the transfer.
  double bus_factor = 1;
  std::optional<MessageEnd> message;
  std::vector<Fact> facts;
  /// The GPU waits for slower partners for this part of a pass.
  Seconds waiting;

  [[nodiscard]] Seconds end() const { return start + duration; }
  [[nodiscard]] Seconds compute() const { return duration - communication - launch - waiting; }
};

/// A lane is one stream of one GPU. Its spans are in order and do not overlap.
struct Lane {
  std::string name;
  std::vector<Span> spans;
  std::vector<Fact> facts;
  /// This is the kind of link that limits its transfers, where that is known.
  std::string link;
};

struct GpuTrack {
  int gpu = 0;
  std::string name;
  std::vector<Lane> lanes;
  std::vector<Fact> facts;
};

/// A counter is a figure that changes with time. Its name ends in a comma and its unit, if it has one.
struct Counter {
  std::string name;
  std::vector<std::pair<Seconds, double>> values;
  /// A figure of the whole cluster has no GPU.
  std::optional<int> gpu;
};

/// This says how much of a run a timeline keeps.
struct TimelineSize {
  static constexpr int usual_gpus = 64;
  static constexpr int most_gpus = 4096;

  int gpus = usual_gpus;

  [[nodiscard]] std::size_t spans() const;
  /// Gives evenly spread positions below `count`, one for each GPU that is kept.
  [[nodiscard]] std::vector<std::size_t> sample(std::size_t count) const;
};

struct Timeline {
  std::vector<GpuTrack> tracks;
  std::vector<Counter> counters;
  /// This counts all the GPUs of the run, of which `tracks` may be a sample.
  int gpus = 0;
  /// The middle of the step, or the end of a replay, was left out to keep the file small.
  bool abridged = false;
  /// The spans of an abridged timeline are missing from the first of these times to the second.
  std::optional<std::pair<Seconds, Seconds>> gap;
};

/// Gives a track without lanes. Its facts say where the GPU is, and its name ends in any `remark`.
GpuTrack empty_track(const Cluster& cluster, int gpu, const std::string& remark = "");
/// Writes the GPUs as ranges, with the middle of a long list left out.
std::string gpus_text(const Cluster& cluster, const std::vector<int>& gpus);

/// An offer is a GPU that a timeline could show.
struct TrackOffer {
  /// GPUs of one kind do the same work, though perhaps not at the same times.
  std::pair<int, int> kind;
  std::size_t spans = 0;
};

/// Picks the GPUs whose whole tracks fit into `most_spans`, kind by kind in turn and in the order of the offers. The
/// first of each kind is picked in any case. It gives their positions in rising order.
std::vector<std::size_t> tracks_that_fit(const std::vector<TrackOffer>& offers, std::size_t most_spans);

/// Widens the timeline's gap to hold this stretch.
void leave_out(Seconds from, Seconds to, Timeline& timeline);

/// This keeps a level's mean in a fixed number of bins, so that a counter's size does not follow the run's.
class BinnedLevel {
 public:
  explicit BinnedLevel(Seconds length);

  void add(Seconds start, Seconds end, double level);
  [[nodiscard]] const std::vector<double>& means() const { return means_; }
  [[nodiscard]] std::vector<double>& means() { return means_; }
  [[nodiscard]] Counter counter(std::string name) const;

 private:
  Seconds width_;
  std::vector<double> means_;
};

/// Gives the end of the last span.
Seconds length_of(const Timeline& timeline);

/// Adds what the spans of a step tell, as means of the GPUs shown: the part of the time that they compute, and the
/// load on each kind of link. An abridged timeline gets none, as its gap would read as idle time.
void add_step_counters(Timeline& timeline);

}  // namespace gputwin::inline workloads
