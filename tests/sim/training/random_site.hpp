#pragma once

#include <random>
#include <string>
#include <vector>

#include "tests/support/support.hpp"

namespace gputwin::sim {

using Settings = std::vector<std::string>;

/// Draws scenarios on two groups of two nodes, "a" and "b", that have every part which can hold a step up.
class RandomSite {
 public:
  /// `--gtest_random_seed=N` draws other scenarios than the usual ones.
  explicit RandomSite(int seed) : random_(seed + (GTEST_FLAG_GET(random_seed) << 16)) {}

  template <class T>
  T one_of(std::initializer_list<T> options) {
    return *(options.begin() + random_() % options.size());
  }
  bool flip() { return one_of({true, false}); }

  /// A step under any kind of plan.
  std::string training();
  /// Any collective, from latency-bound sizes to large ones.
  std::string collective();
  /// A profile of made-up curves for the scenario's first group, which depart from the model and may have a hump.
  /// With `keeps_links` it says what links they ran over.
  std::string profile_for(const Scenario& scenario, bool keeps_links);

 private:
  Json group(const char* name, const char* gpu);
  Json cluster();
  Json grid(bool transformer, bool experts);
  Json pipelines(bool transformer, int layers);

  std::mt19937 random_;
};

}  // namespace gputwin::sim
