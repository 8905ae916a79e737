#pragma once

#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "viz/digest.hpp"
#include "viz/timeline/loaded_timeline.hpp"

namespace gputwin::viz {

/// Names a scenario's file, and the KEY=VALUE overrides to simulate it with.
struct ScenarioSource {
  std::filesystem::path file;
  std::vector<std::string> overrides;
};

struct Run {
  std::string title;
  LoadedTimeline timeline;
  /// These come from the files beside a timeline, where there are any.
  std::optional<Digest> digest;
  std::optional<ScenarioSource> source;
  std::optional<Field> resolved_scenario;
};

bool is_scenario_file(const std::filesystem::path& path);
/// The path is a folder of `--out`, or its timeline or result.
Run load_run(const std::filesystem::path& path);
/// Has `gputwin run` do it, in a folder that is removed afterwards. Throws that program's error.
Run simulate_run(const std::filesystem::path& gputwin, const ScenarioSource& source, const std::stop_token& stop = {});

}  // namespace gputwin::viz
