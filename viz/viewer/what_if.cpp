#include "viz/viewer/what_if.hpp"

#include <utility>

#include "base/io/temporary_folder.hpp"
#include "base/process/command.hpp"

namespace gputwin::viz {
namespace {

/// The simulator knows the policies, and the viewer does not link it.
Field policies_of(const std::filesystem::path& gputwin) {
  const TemporaryFolder scratch;
  const int status = run_to_end({{gputwin, "list", "policies", "--json"}, scratch.path(), "list.json", "log.txt"});
  return status == 0 ? Field::of_file(scratch.path() / "list.json") : Field(Json::array(), "the policies");
}

}  // namespace

WhatIf::WhatIf(std::filesystem::path gputwin, const Run& base) : gputwin_(std::move(gputwin)), source_(base.source) {
  if (!base.resolved_scenario) return;
  const bool has_jobs = base.resolved_scenario->has("scheduler");
  knobs = knobs_of(*base.resolved_scenario, has_jobs ? policies_of(gputwin_) : Field(Json::array(), "the policies"));
}

void WhatIf::start() {
  if (!source_) return;
  ScenarioSource source = *source_;
  std::ranges::move(overrides_of(knobs), std::back_inserter(source.overrides));
  std::string changes = changes_text(knobs);
  if (!trimmed(extra).empty()) {
    source.overrides.emplace_back(trimmed(extra));
    changes += (changes.empty() ? "" : ", ") + source.overrides.back();
  }
  std::packaged_task<Run(std::stop_token)> task([gputwin = gputwin_, source, changes](const std::stop_token& stop) {
    Run run = simulate_run(gputwin, source, stop);
    run.title = changes.empty() ? "simulated as it is" : "with " + printable(changes, 200);
    return run;
  });
  error_.clear();
  answer_ = task.get_future();
  worker_ = std::jthread(std::move(task));
}

void WhatIf::collect(Scene& scene) {
  if (!running() || answer_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  try {
    Run run = answer_.get();
    if (is_shown_) scene.remove_last();
    is_shown_ = true;
    scene.add(std::move(run));
  } catch (const std::exception& failure) {
    error_ = failure.what();
  }
}

}  // namespace gputwin::viz
