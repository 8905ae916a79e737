#pragma once

#include <string>
#include <vector>

#include "workloads/timeline/timeline.hpp"

namespace gputwin::inline workloads {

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
