#pragma once

#include <filesystem>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include "viz/viewer/knobs.hpp"
#include "viz/viewer/scene.hpp"

namespace gputwin::viz {

/// Simulates the first run's scenario again with changes, in the background.
class WhatIf {
 public:
  WhatIf(std::filesystem::path gputwin, const Run& base);

  /// Gives false for a timeline without its scenario.
  [[nodiscard]] bool possible() const { return source_.has_value(); }
  [[nodiscard]] bool running() const { return answer_.valid(); }
  /// Gives the error of the latest simulation, if it had one.
  [[nodiscard]] const std::string& error() const { return error_; }

  /// Abandons any simulation that is under way.
  void start();
  /// Never waits. A simulation that has ended goes into the scene, in place of the one before it.
  void collect(Scene& scene);

  std::vector<Knob> knobs;
  /// The user can type any KEY=VALUE here, for what has no knob.
  std::string extra;

 private:
  std::filesystem::path gputwin_;
  std::optional<ScenarioSource> source_;
  std::string error_;
  bool is_shown_ = false;
  std::future<Run> answer_;
  std::jthread worker_;
};

}  // namespace gputwin::viz
