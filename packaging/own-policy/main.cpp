// Builds a scenario, registers a scheduling policy of its own, and compares that with fifo.

#include <gputwin.hpp>

#include <algorithm>
#include <iostream>

namespace {

using namespace gputwin;

/// Starts the shortest waiting jobs that fit, and never stops one.
class ShortestFirst final : public Policy {
 public:
  ShortestFirst(const Site& site, Placement& placement) : site_(site), placement_(placement) {}

  Decisions decide(const View& view) override {
    waiting_.insert(waiting_.end(), view.joined().begin(), view.joined().end());
    std::ranges::stable_sort(waiting_, {}, [this](JobId job) { return site_.job(job).duration.value(); });
    Draft draft(view, site_, placement_);
    std::erase_if(waiting_, [&](JobId job) { return draft.try_start(job); });
    return draft.decisions();
  }

 private:
  const Site& site_;
  Placement& placement_;
  std::vector<JobId> waiting_;
};

Scenario three_jobs(const std::string& policy) {
  Json jobs = Json::array();
  for (const int duration : {300, 100, 20}) jobs.push(Json::object({{"duration", duration}, {"gpus", 8}}));
  const Json cluster = Json::parse(R"({"nodes": [{"preset": "dgx-h100"}]})", "the cluster");
  return make_scenario(
      Json::object({{"cluster", cluster}, {"jobs", jobs}, {"scheduler", Json::object({{"policy", policy}})}}));
}

}  // namespace

int main() try {
  register_policy({.name = "shortest-first",
                   .summary = "The shortest waiting job first, without preemption",
                   .make = [](const Site& site, Placement& placement) {
                     return std::make_unique<ShortestFirst>(site, placement);
                   }});
  for (const char* policy : {"fifo", "shortest-first"}) {
    const Result result = simulate(three_jobs(policy)).result;
    std::cout << policy << ": " << to_text(std::get<JobsResult>(result.figures).jct.mean) << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
