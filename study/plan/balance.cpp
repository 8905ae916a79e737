#include "study/plan/balance.hpp"

#include <algorithm>
#include <cstdint>

#include "base/transformed.hpp"
#include "workloads/training/plan_rules.hpp"

namespace gputwin::study {
namespace {

int units_within(const Recipient& recipient, double load) {
  const double room = (load - recipient.base) / std::max(recipient.each, std::numeric_limits<double>::min());
  return static_cast<int>(std::clamp<double>(room, recipient.least, recipient.most));
}

std::int64_t all_units_within(std::span<const Recipient> recipients, double load) {
  std::int64_t units = 0;
  for (const Recipient& recipient : recipients) units += std::int64_t{recipient.count} * units_within(recipient, load);
  return units;
}

class Balancer {
 public:
  Balancer(Estimator& estimator, const PlanContext& context, const Space& space)
      : estimator_(estimator), context_(context), space_(space) {}

  std::optional<std::vector<PipelineWork>> run(Batching batching) {
    // This counts the microbatches of a given size, or the samples that all the pipelines take in one of a given
    // number.
    const int to_share = batch_ / std::max(batching.size, batching.count);
    const int mean = (to_share + layout_.dp() - 1) / layout_.dp();
    const bool divides = to_share % layout_.dp() == 0;
    const bool equal = needs_equal_batches(context_.options, layout_, space_) ||
                       (layout_.classes.size() == 1 && divides) ||
                       (batching.size > 0 && needs_equal_counts(context_.options, space_));
    // Equal batches in a given number of microbatches are also equal batches of some given size.
    if (to_share < layout_.dp() || (equal && (!divides || batching.count > 0))) return std::nullopt;
    if ((batching.count > 0 ? batching.count : to_share) % round_ != 0) return std::nullopt;
    for (int index = 0; index < std::ssize(layout_.classes); ++index) {
      works_.push_back({.class_index = index,
                        .count = layout_.classes[index].size(),
                        .micro_batch = batching.size > 0 ? batching.size : mean,
                        .microbatches = batching.count > 0 ? batching.count : mean});
    }
    cut();
    if (equal) return std::move(works_);
    return batching.size > 0 ? share_counts(batching.size) : share_sizes(batching.count);
  }

 private:
  void cut() {
    const Model& model = space_.problem->training().model;
    const bool shared = needs_same_cuts(context_.options, layout_, space_);
    for (PipelineWork& work : works_) {
      const int depth = layout_.classes[work.class_index].depth();
      if (!space_.problem->given.stage_layers.empty()) {
        work.layers = space_.problem->given.stage_layers;
      } else if (depth == 1 || !space_.allows(Optimisation::layer_cuts)) {
        work.layers = even_split(model.layers(), depth);
      } else if (shared && &work != &works_.front()) {
        work.layers = works_.front().layers;
      } else {
        work.layers = balanced_cuts(estimator_, context_, shared ? std::span(works_) : std::span(&work, 1), model);
      }
    }
  }

  /// Hands out microbatches of `size`, taking a pipeline's time as fixed + period x microbatches. A pipeline that
  /// cannot hold one microbatch splits each into smaller ones.
  std::optional<std::vector<PipelineWork>> share_counts(int size) {
    std::vector<Recipient> recipients;
    for (PipelineWork& work : works_) {
      PipelineLoad load = estimator_.pipeline_load(context_, work);
      while (load.shortfall.positive() && work.micro_batch > 1 && !space_.problem->given.micro_batch &&
             works_.size() > 1) {
        const int parts = divisors_of(work.micro_batch)[1];
        work.micro_batch /= parts;
        work.microbatches *= parts;
        load = estimator_.pipeline_load(context_, work);
      }
      const Seconds fixed = load.passes + load.tail - load.period * work.microbatches;
      const int per_unit = round_ * size / work.micro_batch;
      recipients.push_back({.count = work.count, .base = fixed.value(), .each = load.period.value() * per_unit});
    }
    return hand_out(recipients, batch_ / size / round_, [&](PipelineWork& work, int units) {
      work.microbatches = units * round_ * size / work.micro_batch;
    });
  }

  /// Sizes the `count` microbatches of each pipeline, taking time and memory as straight lines through two sizes.
  std::optional<std::vector<PipelineWork>> share_sizes(int count) {
    std::vector<Recipient> recipients;
    for (PipelineWork& work : works_) {
      const int size = work.micro_batch;
      const PipelineLoad small = estimator_.pipeline_load(context_, work);
      work.micro_batch *= 2;
      const PipelineLoad large = estimator_.pipeline_load(context_, work);
      // A host-bound pass takes no longer at twice the size, but it will at some size.
      const double time = std::max(large.passes - small.passes, small.passes / 4).value() / size;
      // The shortfall's line crosses zero at this size.
      const double largest = size - small.shortfall / (large.shortfall - small.shortfall) * size;
      recipients.push_back({.count = work.count,
                            .base = (small.passes + small.tail).value() - time * size,
                            .each = time,
                            .most = largest >= 1 ? static_cast<int>(std::min<double>(largest, batch_)) : 1});
    }
    return hand_out(recipients, batch_ / count, [](PipelineWork& work, int units) { work.micro_batch = units; });
  }

  template <class Give>
  std::optional<std::vector<PipelineWork>> hand_out(const std::vector<Recipient>& recipients, int units,
                                                    const Give& give) {
    const auto portions = apportion(recipients, units);
    if (!portions) return std::nullopt;
    for (std::size_t i = 0; i < portions->size(); ++i) {
      const Portion& portion = (*portions)[i];
      give(works_[i], portion.units);
      if (portion.extra == 0) continue;
      works_[i].count -= portion.extra;
      PipelineWork& busier = works_.emplace_back(works_[i]);
      busier.count = portion.extra;
      give(busier, portion.units + 1);
    }
    return std::move(works_);
  }

  Estimator& estimator_;
  const PlanContext& context_;
  const Space& space_;
  const PlanLayout& layout_ = *context_.layout;
  int batch_ = space_.problem->training().global_batch;
  /// Every pipeline's microbatches are a multiple of this.
  int round_ = microbatch_round(context_.options, layout_.deepest);
  std::vector<PipelineWork> works_;
};

}  // namespace

std::optional<std::vector<Portion>> apportion(std::span<const Recipient> recipients, int total) {
  double low = std::numeric_limits<double>::max();
  double high = std::numeric_limits<double>::lowest();
  for (const Recipient& recipient : recipients) {
    if (recipient.most < recipient.least) return std::nullopt;
    low = std::min(low, recipient.base);
    high = std::max(high, recipient.base + recipient.each * (total + 1.0));
  }
  std::int64_t left = total - all_units_within(recipients, low);
  if (left < 0) return std::nullopt;
  // Bisection on the load hands out all but the last few units. Each of those then goes where it makes the least load.
  for (int halving = 0; halving < 50 && left > std::ssize(recipients); ++halving) {
    const double middle = (low + high) / 2;
    const std::int64_t rest = total - all_units_within(recipients, middle);
    if (rest < 0) {
      high = middle;
    } else {
      low = middle;
      left = rest;
    }
  }
  auto portions = transformed(recipients, [&](const Recipient& one) { return Portion{units_within(one, low)}; });
  while (left > 0) {
    std::size_t lightest = recipients.size();
    double least_load = std::numeric_limits<double>::infinity();
    for (std::size_t i = 0; i < recipients.size(); ++i) {
      const double load = recipients[i].base + recipients[i].each * (portions[i].units + 1.0);
      if (portions[i].units >= recipients[i].most || load >= least_load) continue;
      lightest = i;
      least_load = load;
    }
    if (lightest == recipients.size()) return std::nullopt;
    if (left < recipients[lightest].count) {
      portions[lightest].extra = static_cast<int>(left);
      break;
    }
    ++portions[lightest].units;
    left -= recipients[lightest].count;
  }
  return portions;
}

std::optional<PlanDraft> balance(Estimator& estimator, const PlanContext& context, Batching batching,
                                 const Space& space) {
  PlanDraft draft{context.options};
  if (space.keeps_pipelines) {
    draft = draft_of(*context.layout, context.options);
  } else if (auto works = Balancer(estimator, context, space).run(batching)) {
    draft.works = *std::move(works);
  }
  if (draft.works.empty() || !is_valid(draft, *context.layout, space)) return std::nullopt;
  return draft;
}

}  // namespace gputwin::study
