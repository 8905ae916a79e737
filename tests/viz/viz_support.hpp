#pragma once

#include "base/io/files.hpp"
#include "formats/timeline_format.hpp"
#include "sim/simulate.hpp"
#include "tests/support/support.hpp"
#include "viz/timeline/loaded_timeline.hpp"
#include "viz/viewer/run.hpp"

namespace gputwin::viz {

/// Two stages on two nodes, the second of slower GPUs, and four microbatches in each of two pipelines.
inline constexpr std::string_view small_pipeline = R"({
  "cluster": {"nodes": [{"name": "new", "gpu": "H100", "gpus": 2, "nic_bandwidth": "100Gb/s"},
                        {"name": "old", "gpu": "A100", "gpus": 2, "nic_bandwidth": "100Gb/s"}]},
  "training": {"model": {"layers": 4, "hidden": 2048, "heads": 16, "vocab": 8192}, "sequence_length": 2048,
               "global_batch": 8, "plan": {"pp": 2}}})";

inline LoadedTimeline loaded(const Timeline& timeline) { return load_timeline_text(write_timeline(timeline)); }

inline Run run_of(std::string_view scenario, const std::vector<std::string>& overrides = {}) {
  const Scratch scratch;
  return simulate_run(GPUTWIN_PROGRAM, {scratch.write("scenario.json", scenario), overrides});
}

inline bool has_viewer() {
  return std::filesystem::exists(std::filesystem::path(GPUTWIN_PROGRAM).replace_filename("gputwin-view"));
}

}  // namespace gputwin::viz
