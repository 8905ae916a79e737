#include "study/plan/cuts.hpp"

#include <algorithm>
#include <cmath>

#include "study/plan/apportion.hpp"

namespace gputwin::study {
namespace {

/// A stage's time and memory, at their worst over the pipeline works.
class StageGauge {
 public:
  struct Reading {
    /// Over that of the whole model spread perfectly over the pipeline work's stages. A slower pipeline work gets less
    /// of the batch.
    double time = 0;
    double shortfall = std::numeric_limits<double>::lowest();
  };

  StageGauge(Estimator& estimator, const PlanContext& context, std::span<const PipelineWork> works, int layers)
      : estimator_(estimator),
        context_(context),
        works_(works),
        depth_(context.layout->classes[works.front().class_index].depth()),
        rates_(works.size(), works.size() == 1 ? 1 : 0) {
    for (std::size_t i = 0; works.size() > 1 && i < works.size(); ++i) {
      for (int stage = 0; stage < depth_; ++stage) {
        rates_[i] +=
            1 / estimator.stage_load(context, works[i], stage, estimator.units_of(0, 1, 0, layers)).period.value();
      }
    }
  }

  [[nodiscard]] int depth() const { return depth_; }

  [[nodiscard]] Reading read(int stage, int before, int layers) const {
    Reading worst;
    for (std::size_t i = 0; i < works_.size(); ++i) {
      const UnitRange units = estimator_.units_of(stage, depth_, before, layers);
      const StageLoad load = estimator_.stage_load(context_, works_[i], stage, units);
      worst = {std::max(worst.time, load.period.value() * rates_[i]),
               std::max(worst.shortfall, load.shortfall.value())};
    }
    return worst;
  }

 private:
  Estimator& estimator_;
  const PlanContext& context_;
  std::span<const PipelineWork> works_;
  int depth_;
  std::vector<double> rates_;
};

/// The first and last stage of a transformer may hold only the embedding or the head.
int least_layers(const Model& model, int stage, int depth) {
  return model.transformer() != nullptr && (stage == 0 || stage == depth - 1) ? 0 : 1;
}

/// Blocks are alike, so time and memory are straight lines in their number.
std::vector<int> cut_blocks(const StageGauge& gauge, const Model& model) {
  const int blocks = model.layers();
  const int usual = std::max(2, blocks / gauge.depth());
  std::vector<Recipient> by_time;
  std::vector<Recipient> by_memory;
  for (int stage = 0; stage < gauge.depth(); ++stage) {
    const auto read = [&](int held) { return gauge.read(stage, stage == gauge.depth() - 1 ? blocks - held : 0, held); };
    const auto one = read(1);
    const auto many = read(usual);
    const double time = std::max((many.time - one.time) / (usual - 1), many.time / blocks / blocks);
    const double memory = (many.shortfall - one.shortfall) / (usual - 1);
    const int least = least_layers(model, stage, gauge.depth());
    auto most = static_cast<int>(std::clamp<double>(std::floor(1 - one.shortfall / memory), 0, blocks));
    // Virtual stages bend the line.
    while (most > 0 && most < 2 * usual && read(most).shortfall > 0) --most;
    by_time.push_back({1, one.time - time, time, least, most});
    by_memory.push_back({1, one.shortfall - memory, memory, least});
  }
  auto portions = apportion(by_time, blocks);
  if (!portions) portions = apportion(by_memory, blocks);
  if (!portions) return even_split(blocks, gauge.depth());
  std::vector<int> cuts;
  for (const Portion& portion : *portions) cuts.push_back(portion.units);
  return cuts;
}

/// Each stage takes as many layers as `acceptable` allows. False if that left one of them with too many.
template <class Acceptable>
bool fill_stages(const StageGauge& gauge, int layers, std::vector<int>& cuts, const Acceptable& acceptable) {
  bool all_within = true;
  for (int stage = 0, before = 0; stage < gauge.depth(); before += cuts[stage++]) {
    const int later = gauge.depth() - stage - 1;
    int most = layers - before - later;
    int taken = later == 0 ? most : 1;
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
  }
  return all_within;
}

/// Bisects on the time of the slowest stage, or where nothing fits on the greatest shortfall.
std::vector<int> cut_list(const StageGauge& gauge, int layers) {
  using Reading = StageGauge::Reading;
  constexpr int halvings = 9;
  std::vector<int> best(gauge.depth());
  const bool fits = fill_stages(gauge, layers, best, [](const Reading& stage) { return stage.shortfall <= 0; });
  const auto measure = [&](const Reading& stage) { return fits ? stage.time : stage.shortfall; };
  double low = 0;
  double high = 0;
  for (int stage = 0, before = 0; stage < gauge.depth(); before += best[stage++]) {
    high = std::max(high, measure(gauge.read(stage, before, best[stage])));
  }
  std::vector<int> cuts = best;
  for (int halving = 0; halving < halvings; ++halving) {
    const double limit = (low + high) / 2;
    const bool within = fill_stages(gauge, layers, cuts, [&](const Reading& stage) {
      return measure(stage) <= limit && (!fits || stage.shortfall <= 0);
    });
    (within ? high : low) = limit;
    if (within) best = cuts;
  }
  return best;
}

}  // namespace

std::vector<int> balanced_cuts(Estimator& estimator, const PlanContext& context, std::span<const PipelineWork> works,
                               const Model& model) {
  const StageGauge gauge(estimator, context, works, model.layers());
  return model.transformer() != nullptr ? cut_blocks(gauge, model) : cut_list(gauge, model.layers());
}

}  // namespace gputwin::study
