#include <algorithm>
#include <cmath>
#include <limits>

#include "base/transformed.hpp"
#include "study/plan/balance.hpp"

namespace gputwin::study {
namespace {

/// Reads a stage's time and memory, at their worst over the pipelines that share the cuts.
class StageGauge {
 public:
  struct Reading {
    /// A slower pipeline gets less of the batch, so each one's time is relative to its own perfectly even cut.
    double time = 0;
    double shortfall = std::numeric_limits<double>::lowest();
  };

  StageGauge(Estimator& estimator, const PlanContext& context, std::span<const PipelineWork> works, const Model& model)
      : estimator_(estimator),
        context_(context),
        works_(works),
        model_(model),
        depth_(context.layout->classes[works.front().class_index].depth()) {
    for (const PipelineWork& work : works) rates_.push_back(works.size() == 1 ? 1 : even_rate(work));
  }

  [[nodiscard]] int depth() const { return depth_; }
  [[nodiscard]] int layers() const { return model_.layers(); }
  /// The first and the last stage may hold only the embedding or the head, if the model has them.
  [[nodiscard]] int least_layers(int stage) const {
    return layer_units(model_).first > 0 && (stage == 0 || stage == depth_ - 1) ? 0 : 1;
  }

  [[nodiscard]] Reading read(int stage, int before, int held) const {
    const UnitRange units = estimator_.units_of(stage, depth_, before, held);
    Reading worst;
    for (std::size_t i = 0; i < works_.size(); ++i) {
      const StageLoad load = estimator_.stage_load(context_, works_[i], stage, units);
      worst.time = std::max(worst.time, load.period.value() * rates_[i]);
      worst.shortfall = std::max(worst.shortfall, load.shortfall.value());
    }
    return worst;
  }

 private:
  /// With a perfectly even cut, the stages' rates for the whole model add up to the pipeline's.
  [[nodiscard]] double even_rate(const PipelineWork& work) const {
    double rate = 0;
    for (int stage = 0; stage < depth_; ++stage) {
      rate += 1 / estimator_.stage_load(context_, work, stage, {0, unit_count(model_)}).period.value();
    }
    return rate;
  }

  Estimator& estimator_;
  const PlanContext& context_;
  std::span<const PipelineWork> works_;
  const Model& model_;
  int depth_;
  std::vector<double> rates_;
};

/// When blocks are alike, a stage's time and memory are straight lines in their number, which two readings give.
std::vector<int> cut_alike_blocks(const StageGauge& gauge) {
  const int blocks = gauge.layers();
  const int usual = std::max(2, blocks / gauge.depth());
  std::vector<Recipient> by_time;
  std::vector<Recipient> by_memory;
  for (int stage = 0; stage < gauge.depth(); ++stage) {
    const auto read = [&](int held) { return gauge.read(stage, stage == gauge.depth() - 1 ? blocks - held : 0, held); };
    const auto one = read(1);
    const auto many = read(usual);
    // The slope must stay above zero where a send, and not the blocks, sets the stage's time.
    const double time = std::max((many.time - one.time) / (usual - 1), many.time / blocks / blocks);
    const double memory = (many.shortfall - one.shortfall) / (usual - 1);
    const int least = gauge.least_layers(stage);
    auto most = static_cast<int>(std::clamp<double>(std::floor(1 - one.shortfall / memory), 0, blocks));
    // Virtual stages bend the line.
    while (most > 0 && most < 2 * usual && read(most).shortfall > 0) --most;
    by_time.push_back({.base = one.time - time, .each = time, .least = least, .most = most});
    by_memory.push_back({.base = one.shortfall - memory, .each = memory, .least = least});
  }
  auto portions = apportion(by_time, blocks);
  if (!portions) portions = apportion(by_memory, blocks);
  if (!portions) return even_split(blocks, gauge.depth());
  return transformed(*portions, &Portion::units);
}

int least_layers_in_all(const StageGauge& gauge) {
  int least = 0;
  for (int stage = 0; stage < gauge.depth(); ++stage) least += gauge.least_layers(stage);
  return least;
}

/// Each stage in turn takes as many layers as `acceptable` allows. Gives false if one of them is left with too many.
template <class Acceptable>
bool fill_stages(const StageGauge& gauge, std::vector<int>& cuts, const Acceptable& acceptable) {
  bool all_within = true;
  int before = 0;
  int reserved = least_layers_in_all(gauge);
  for (int stage = 0; stage < gauge.depth(); ++stage) {
    reserved -= gauge.least_layers(stage);
    int most = gauge.layers() - before - reserved;
    int taken = stage == gauge.depth() - 1 ? most : gauge.least_layers(stage);
    while (taken < most) {
      const int more = (taken + most + 1) / 2;
      if (acceptable(gauge.read(stage, before, more))) {
        taken = more;
      } else {
        most = more - 1;
      }
    }
    cuts[stage] = taken;
    all_within = all_within && acceptable(gauge.read(stage, before, taken));
    before += taken;
  }
  return all_within;
}

/// Bisects on the time of the slowest stage, or where nothing fits on the greatest shortfall. This is the probe
/// method for chains-on-chains partitioning (Pinar and Aykanat 2004).
std::vector<int> cut_unlike_layers(const StageGauge& gauge) {
  using Reading = StageGauge::Reading;
  constexpr int halvings = 9;
  if (least_layers_in_all(gauge) > gauge.layers()) return even_split(gauge.layers(), gauge.depth());
  std::vector<int> best(gauge.depth());
  const bool fits = fill_stages(gauge, best, [](const Reading& stage) { return stage.shortfall <= 0; });
  const auto measure = [&](const Reading& stage) { return fits ? stage.time : stage.shortfall; };
  double low = 0;
  double high = 0;
  int before = 0;
  for (int stage = 0; stage < gauge.depth(); ++stage) {
    high = std::max(high, measure(gauge.read(stage, before, best[stage])));
    before += best[stage];
  }
  std::vector<int> cuts = best;
  for (int halving = 0; halving < halvings; ++halving) {
    const double limit = (low + high) / 2;
    const auto within = [&](const Reading& stage) {
      return measure(stage) <= limit && (!fits || stage.shortfall <= 0);
    };
    if (fill_stages(gauge, cuts, within)) {
      high = limit;
      best = cuts;
    } else {
      low = limit;
    }
  }
  return best;
}

}  // namespace

std::vector<int> balanced_cuts(Estimator& estimator, const PlanContext& context, std::span<const PipelineWork> works,
                               const Model& model) {
  const StageGauge gauge(estimator, context, works, model);
  return model.block_kinds().size() == 1 ? cut_alike_blocks(gauge) : cut_unlike_layers(gauge);
}

}  // namespace gputwin::study
