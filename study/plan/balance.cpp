#include "study/plan/balance.hpp"

#include <algorithm>

#include "study/plan/apportion.hpp"
#include "study/plan/cuts.hpp"

namespace gputwin::study {
namespace {

class Balancer {
 public:
  Balancer(Estimator& estimator, const Setting& setting, const Space& space)
      : estimator_(estimator),
        setting_(setting),
        layout_(*setting.layout),
        space_(space),
        training_(space.problem->training()),
        batch_(training_.global_batch),
        round_(setting.options.ordering.virtual_stages > 1 ? layout_.deepest : 1) {}

  std::optional<std::vector<Crew>> run(Batching batching) {
    const int per_part = batch_ / std::max(batching.size, batching.count);
    const int mean = (per_part + layout_.dp() - 1) / layout_.dp();
    const bool divides = per_part % layout_.dp() == 0;
    const bool equal = needs_equal_batches(setting_.options, layout_, space_) ||
                       (layout_.teams.size() == 1 && divides) ||
                       (batching.size > 0 && needs_equal_counts(setting_.options, space_));
    // Equal batches in a given number of microbatches are also equal batches of some given size.
    if (per_part < layout_.dp() || (equal && (!divides || batching.count > 0))) return std::nullopt;
    if ((batching.count > 0 ? batching.count : per_part) % round_ != 0) return std::nullopt;
    for (int team = 0; team < std::ssize(layout_.teams); ++team) {
      crews_.push_back({team, layout_.teams[team].size(), batching.size > 0 ? batching.size : mean,
                        batching.count > 0 ? batching.count : mean});
    }
    cut();
    if (equal) return std::move(crews_);
    return batching.size > 0 ? share_counts(batching.size) : share_sizes(batching.count);
  }

 private:
  void cut() {
    const Model& model = training_.model;
    const bool shared = needs_same_cuts(setting_.options, space_) || layout_.cp > 1;
    for (Crew& crew : crews_) {
      const int depth = layout_.teams[crew.team].depth();
      if (!space_.problem->given.stage_layers.empty()) {
        crew.layers = space_.problem->given.stage_layers;
      } else if (depth == 1 || !space_.allows(Freedom::layer_cuts)) {
        crew.layers = even_split(model.layers(), depth);
      } else if (shared && &crew != &crews_.front()) {
        crew.layers = crews_.front().layers;
      } else {
        crew.layers = balanced_cuts(estimator_, setting_, shared ? std::span(crews_) : std::span(&crew, 1), model);
      }
    }
  }

  /// Hands out microbatches of `size`. A crew that cannot hold one splits each into smaller ones.
  std::optional<std::vector<Crew>> share_counts(int size) {
    std::vector<Taker> takers;
    for (Crew& crew : crews_) {
      PipelineLoad load = estimator_.pipeline_load(setting_, crew);
      while (load.shortfall.positive() && crew.micro_batch > 1 && !space_.problem->given.micro_batch &&
             crews_.size() > 1) {
        const int parts = divisors_of(crew.micro_batch)[1];
        crew.micro_batch /= parts;
        crew.microbatches *= parts;
        load = estimator_.pipeline_load(setting_, crew);
      }
      const Seconds fixed = load.passes + load.tail - load.period * crew.microbatches;
      const int per_unit = round_ * size / crew.micro_batch;
      takers.push_back({crew.count, fixed.value(), load.period.value() * per_unit});
    }
    return hand_out(takers, batch_ / size / round_,
                    [&](Crew& crew, int units) { crew.microbatches = units * round_ * size / crew.micro_batch; });
  }

  /// Sizes the `count` microbatches of each crew, taking time and memory as straight lines through two sizes.
  std::optional<std::vector<Crew>> share_sizes(int count) {
    std::vector<Taker> takers;
    for (Crew& crew : crews_) {
      const int size = crew.micro_batch;
      const PipelineLoad small = estimator_.pipeline_load(setting_, crew);
      crew.micro_batch *= 2;
      const PipelineLoad large = estimator_.pipeline_load(setting_, crew);
      // A host-bound pass takes no longer at twice the size, but it will at some size.
      const double time = std::max(large.passes - small.passes, small.passes / 4).value() / size;
      const double room = size - small.shortfall / (large.shortfall - small.shortfall) * size;
      takers.push_back({crew.count, (small.passes + small.tail).value() - time * size, time, 1,
                        room >= 1 ? static_cast<int>(std::min<double>(room, batch_)) : 1});
    }
    return hand_out(takers, batch_ / count, [](Crew& crew, int units) { crew.micro_batch = units; });
  }

  template <class Give>
  std::optional<std::vector<Crew>> hand_out(const std::vector<Taker>& takers, int units, const Give& give) {
    const auto portions = apportion(takers, units);
    if (!portions) return std::nullopt;
    for (std::size_t i = 0; i < portions->size(); ++i) {
      const Portion& portion = (*portions)[i];
      give(crews_[i], portion.units);
      if (portion.extra == 0) continue;
      crews_[i].count -= portion.extra;
      Crew& busier = crews_.emplace_back(crews_[i]);
      busier.count = portion.extra;
      give(busier, portion.units + 1);
    }
    return std::move(crews_);
  }

  Estimator& estimator_;
  const Setting& setting_;
  const PlanLayout& layout_;
  const Space& space_;
  const Training& training_;
  int batch_;
  /// Every pipeline's microbatches are a multiple of this.
  int round_;
  std::vector<Crew> crews_;
};

}  // namespace

std::optional<PlanDraft> balance(Estimator& estimator, const Setting& setting, Batching batching, const Space& space) {
  PlanDraft draft{setting.options};
  if (space.keeps_pipelines) {
    draft = draft_of(*setting.layout, setting.options);
  } else if (auto crews = Balancer(estimator, setting, space).run(batching)) {
    draft.crews = *std::move(crews);
  }
  if (draft.crews.empty() || !is_valid(draft, *setting.layout, space)) return std::nullopt;
  return draft;
}

}  // namespace gputwin::study
