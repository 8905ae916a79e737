#include "tests/formats/inputs/reading.hpp"

#include "tests/support/replay.hpp"

namespace gputwin {

Scenario scenario_with_file(std::string_view scenario, std::string_view key, std::string_view bytes,
                            std::vector<std::string> overrides) {
  const Scratch scratch;
  overrides.push_back(std::string(key) + "=" + scratch.write("saved.txt", bytes));
  return scenario_of(scenario, overrides);
}

std::vector<Job> jobs_in(std::string_view trace) {
  return std::get<JobList>(scenario_with_file(job_scenario, "jobs.trace", trace).workload).jobs;
}

std::string trace_refusal(std::string_view trace) {
  return refusal_of([&] { jobs_in(trace); });
}

std::string repeated(std::string_view text, std::size_t times) {
  std::string all;
  for (; times > 0; --times) all += text;
  return all;
}

}  // namespace gputwin
