#include "study/plan/effort.hpp"

#include "sim/training/step_model.hpp"
#include "workloads/training/compiler/compile.hpp"

namespace gputwin::study {
namespace {

// Rough ratios of the simulator's costs.
constexpr double gpus_per_effort = 200;
constexpr double events_per_effort = 20000;
constexpr double events_per_flow = 40;
constexpr double events_per_link_of_flow = 4;

/// A transfer that contends for links goes through SimGrid's solver, once for all the members of its channel.
template <class Ops>
double events_in(const Ops& ops, const sim::TimedWorker& worker, const sim::StepModel& model) {
  auto events = static_cast<double>(ops.size());
  for (const auto& op : ops) {
    const auto* start = std::get_if<Start>(&op);
    if (start == nullptr) continue;
    const int channel = worker.channels[start->slot];
    const auto links = static_cast<double>(model.network.routes[channel].size());
    const auto members = static_cast<double>(model.channels[channel].members.size());
    if (links > 0) events += (events_per_flow + events_per_link_of_flow * links) / members;
  }
  return events;
}

double events_of_step(const sim::TimedWorker& worker, const sim::StepModel& model) {
  std::vector<double> by_routine;
  for (const Routine& routine : worker.role->routines) {
    double& events = by_routine.emplace_back(1);
    for (const Segment& segment : routine.segments) {
      const double once = events_in(segment.before, worker, model) + events_in(segment.after, worker, model) +
                          (segment.body ? events_in(worker.bodies[*segment.body], worker, model) : 0);
      events += once <= 1 ? 1 : once * segment.repeat;
    }
  }
  double events = 0;
  for (const Call& call : worker.role->calls) events += by_routine[call.routine];
  return events;
}

}  // namespace

double simulation_effort(const Scenario& scenario) {
  const auto& training = std::get<Training>(scenario.workload);
  const Program program = compile(training, scenario.cluster);
  const std::vector<double> slowdowns = scenario.cluster.slowdowns(training.job_class, scenario.seed);
  const sim::StepModel model = sim::make_step_model(training, scenario.cluster, program, slowdowns, true);
  double events = 0;
  for (const sim::TimedWorker& worker : model.workers) events += events_of_step(worker, model);
  return least_effort(scenario.cluster) + events / events_per_effort;
}

double least_effort(const Cluster& cluster) { return 1 + cluster.gpu_count() / gpus_per_effort; }

}  // namespace gputwin::study
