#pragma once

#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "study/plan/estimate.hpp"

namespace gputwin::study {

/// This stands for `count` alike recipients. The load of each is `base` + `each` x its units.
struct Recipient {
  int count = 1;
  double base = 0;
  double each = 1;
  int least = 1;
  int most = std::numeric_limits<int>::max();
};

/// Each of the alike recipients gets `units`, and `extra` of them one more.
struct Portion {
  int units = 0;
  int extra = 0;
};

/// Hands out `total` units so that the greatest load is least. Gives nothing if the recipients' bounds rule that out.
std::optional<std::vector<Portion>> apportion(std::span<const Recipient> recipients, int total);

/// Gives the layers of each stage that make the slowest stage fastest within memory, or else that come nearest to
/// fitting. The pipelines have one depth, and share the cuts.
std::vector<int> balanced_cuts(Estimator& estimator, const PlanContext& context, std::span<const PipelineWork> works,
                               const Model& model);

/// Cuts the layers and shares the batch so that all stages take about as long, as far as the space allows. Gives
/// nothing if the batch cannot be divided in this way.
std::optional<PlanDraft> balance(Estimator& estimator, const PlanContext& context, Batching batching,
                                 const Space& space);

/// Lists the valid drafts that one small change makes of this one, on the same layout: another option, another
/// microbatch, a layer moved between stages, or samples moved between pipelines.
std::vector<PlanDraft> nearby_drafts(const PlanDraft& draft, PlanLayout& layout, Estimator& estimator,
                                     const Space& space);

}  // namespace gputwin::study
