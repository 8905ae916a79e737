#include "study/plan/effort.hpp"

#include "sim/training/step_model.hpp"
#include "workloads/training/compiler/compile.hpp"

namespace gputwin::study {
namespace {

// These are rough ratios of the simulator's costs.
constexpr double gpus_per_effort = 200;
constexpr double events_per_effort = 20000;
constexpr double events_per_flow = 40;
constexpr double events_per_link_of_flow = 4;

/// A transfer that contends for links goes through SimGrid's solver, once for all the members of its channel.
sim::EventWeights event_weights(const sim::StepModel& model) {
  sim::EventWeights weights{.empty_segment = 1};
  for (std::size_t channel = 0; channel < model.channels.size(); ++channel) {
    const auto links = static_cast<double>(model.network.routes[channel].size());
    const auto members = static_cast<double>(model.channels[channel].members.size());
    weights.transfers.push_back(links > 0 ? (events_per_flow + events_per_link_of_flow * links) / members : 0);
  }
  return weights;
}

}  // namespace

double simulation_effort(const Scenario& scenario) {
  const auto& training = std::get<Training>(scenario.workload);
  const Program program = compile(training, scenario.cluster);
  const std::vector<double> slowdowns = scenario.cluster.slowdowns(training.job_class, scenario.seed);
  const sim::StepModel model = sim::make_step_model(training, scenario.cluster, program, slowdowns, true);
  const sim::EventWeights weights = event_weights(model);
  double events = 0;
  for (const sim::TimedWorker& worker : model.workers) events += sim::count_events(worker, weights);
  return least_effort(scenario.cluster) + events / events_per_effort;
}

double least_effort(const Cluster& cluster) { return 1 + cluster.gpu_count() / gpus_per_effort; }

}  // namespace gputwin::study
