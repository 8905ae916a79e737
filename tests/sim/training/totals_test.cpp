// Every total of a training result has one definition, which its parts and its timeline share.

#include <map>
#include <set>

#include "sim/simulate.hpp"
#include "tests/sim/training/random_site.hpp"
#include "workloads/training/gpu_use.hpp"

namespace gputwin::sim {
namespace {

struct SimulatedRun {
  Scenario scenario;
  TrainingResult result;
  Timeline timeline;

  [[nodiscard]] const Training& training() const { return std::get<Training>(scenario.workload); }

  /// Each node counts once, however many of its GPUs the plan uses.
  template <class Figure>
  [[nodiscard]] double sum_over_nodes(Figure figure) const {
    std::map<int, double> by_node;
    for (const GpuId gpu : training().plan.gpus())
      by_node[scenario.cluster.gpus[gpu].node] = figure(scenario.cluster.group_of(gpu));
    double sum = 0;
    for (const auto& [node, value] : by_node) sum += value;
    return sum;
  }

  [[nodiscard]] Joules gpu_energy() const {
    Joules sum;
    for (const GpuTypeResult& type : result.gpu_types) sum += type.energy;
    return sum;
  }
};

void for_each_run(const std::function<void(const SimulatedRun&)>& check) {
  for (int seed = 0; seed < 30; ++seed) {
    RandomSite site(seed);
    const std::string text = site.training();
    Settings settings{R"(cluster.failures={"gpu_mtbf": "10h", "repair": "1min"})"};
    if (seed % 2 == 1) settings.emplace_back("cluster.variability.spread=0.2");
    if (seed % 3 == 1) settings.emplace_back("cluster.nodes.0.power_limit=200W");
    SCOPED_TRACE(text + testing::PrintToString(settings));
    const Scenario scenario = scenario_of(text, settings);
    const Simulation simulation = simulate(scenario, {.timeline = true});
    check({scenario, std::get<TrainingResult>(simulation.result.figures), simulation.timeline.value_or(Timeline{})});
  }
}

TEST(Totals, OfAStepAreTheSumsOfTheirParts) {
  for_each_run([](const SimulatedRun& run) {
    const TrainingResult& result = run.result;
    const double step = result.step_time.value();
    int gpus = 0;
    Bytes fullest;
    for (const GpuTypeResult& type : result.gpu_types) {
      gpus += type.gpus;
      fullest = std::max(fullest, type.memory.total());
      EXPECT_NEAR(type.time.total() / result.step_time, 1, 1e-5);
    }
    EXPECT_EQ(gpus, result.gpus);
    EXPECT_EQ(fullest, result.peak_memory);
    EXPECT_NEAR(result.critical_path.total() / result.step_time, 1, 1e-5);
    EXPECT_NEAR(result.samples_per_second * step / run.training().global_batch, 1, 1e-9);
    const double host_watts = run.sum_over_nodes([](const NodeGroup& nodes) { return nodes.host_power.value(); });
    EXPECT_NEAR((run.gpu_energy().value() + host_watts * step) / result.energy.value(), 1, 1e-9);
    const double price = run.sum_over_nodes([](const NodeGroup& nodes) { return nodes.price_per_hour.value_or(0); });
    EXPECT_NEAR(result.cost.value_or(0) / (price * step / 3600), 1, 1e-9);
  });
}

TEST(Totals, OfARunAreThoseOfItsStepsAndPauses) {
  for_each_run([](const SimulatedRun& run) {
    const TrainingResult& step = run.result;
    const WholeRun whole = step.whole_run.value_or(WholeRun{});
    const auto steps = static_cast<double>(whole.steps);
    EXPECT_NEAR((step.step_time * steps + whole.checkpoint_time + whole.failure_time) / whole.time, 1, 1e-9);
    EXPECT_NEAR(whole.cost.value_or(0) / step.cost.value_or(0) / (whole.time / step.step_time), 1, 1e-9);
    EXPECT_GT(whole.energy / step.energy, steps);
    EXPECT_LE(whole.energy / step.energy, whole.time / step.step_time);
  });
}

double mean_of(const Counter& counter, Seconds length) {
  double mean = 0;
  for (std::size_t at = 0; at < counter.values.size(); ++at) {
    const Seconds end = at + 1 < counter.values.size() ? counter.values[at + 1].first : length;
    mean += counter.values[at].second * ((end - counter.values[at].first) / length);
  }
  return mean;
}

TEST(Totals, AgreeWithTheTimeline) {
  for_each_run([](const SimulatedRun& run) {
    const TrainingResult& result = run.result;
    Seconds end;
    Seconds launch;
    for (const GpuTrack& track : run.timeline.tracks) {
      for (const Lane& lane : track.lanes) {
        for (const Span& span : lane.spans) {
          end = std::max(end, span.end());
          launch += span.launch;
        }
      }
    }
    TimeSplit of_all;
    for (const GpuTypeResult& type : result.gpu_types) of_all.add(type.time, type.gpus);
    EXPECT_NEAR(end / result.step_time, 1, 1e-6);
    EXPECT_NEAR(launch / of_all.launch, 1, 1e-6);
    const auto mean = [&](std::string_view name) {
      const auto counter =
          std::ranges::find_if(run.timeline.counters, [&](const Counter& of) { return of.name.starts_with(name); });
      return counter == run.timeline.counters.end() ? 0 : mean_of(*counter, end);
    };
    EXPECT_NEAR(mean("mean GPU power") * result.gpus * end.value() / run.gpu_energy().value(), 1, 0.005);
    EXPECT_NEAR(mean("GPUs computing") / 100, of_all.compute / of_all.total(), 0.005);
  });
}

}  // namespace
}  // namespace gputwin::sim
