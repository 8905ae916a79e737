#include "study/plan/moves.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "study/plan/balance.hpp"
#include "study/stable_order.hpp"

namespace gputwin::study {
namespace {

class Mover {
 public:
  Mover(const PlanDraft& draft, PlanLayout& layout, Estimator& estimator, const Space& space)
      : draft_(draft), layout_(layout), estimator_(estimator), space_(space), given_(space.problem->given) {}

  std::vector<PlanDraft> list() {
    vary(&Options::zero, space_.zeros);
    vary(&Options::recompute, space_.recomputes);
    vary(&Options::sequence_parallel, space_.sequence_parallels);
    vary(&Options::ordering, space_.orderings);
    vary(&Options::ep, space_.eps);
    if (!space_.keeps_pipelines) reshare();
    std::erase_if(found_, [&](const PlanDraft& other) { return !is_valid(other, layout_, space_); });
    return std::move(found_);
  }

 private:
  /// Positions in the draft's crews.
  using Group = std::vector<std::size_t>;

  void rebalance(const Options& options, Batching batching) {
    if (!suits(options, layout_, space_)) return;
    auto balanced = balance(estimator_, estimator_.setting(layout_, options), batching, space_);
    if (balanced) found_.push_back(*std::move(balanced));
  }

  template <class T>
  void vary(T Options::* option, const std::vector<T>& values) {
    for (const T value : values) {
      if (value == draft_.options.*option) continue;
      Options options = draft_.options;
      options.*option = value;
      found_.emplace_back(draft_).options = options;
      rebalance(options, {.size = std::gcd(draft_.crews.front().micro_batch, space_.problem->training().global_batch)});
    }
  }

  /// Of many crews, the two that end last and the two that end first.
  Group telling_crews() {
    const Setting setting = estimator_.setting(layout_, draft_.options);
    std::vector<Seconds> times;
    times.reserve(draft_.crews.size());
    for (const Crew& crew : draft_.crews) times.push_back(estimator_.pipeline_load(setting, crew).passes);
    Group crews(times.size());
    std::iota(crews.begin(), crews.end(), 0);
    sort_stably(crews, [&](std::size_t crew) { return times[crew]; });
    if (crews.size() > 4) crews.erase(crews.begin() + 2, crews.end() - 2);
    return crews;
  }

  void reshare() {
    Group all(draft_.crews.size());
    std::iota(all.begin(), all.end(), 0);
    change_within(all);
    if (all.size() == 1) return;
    const Group telling = telling_crews();
    for (const std::size_t crew : telling) {
      change_within({crew});
      for (const std::size_t other : telling) {
        if (other != crew) move_samples(crew, other);
      }
    }
  }

  void change_within(const Group& crews) {
    if (!given_.micro_batch) resize_microbatches(crews);
    const auto depth = static_cast<int>(draft_.crews[crews.front()].layers.size());
    if (!given_.stage_layers.empty() || !space_.allows(Freedom::layer_cuts)) return;
    if (crews.size() > 1 && layout_.shallowest != layout_.deepest) return;
    for (int from = 0; from < depth; ++from) {
      for (const int to : std::set{0, from - 1, from + 1, depth - 1}) {
        if (to < 0 || to == from || to == depth) continue;
        move_layer(crews, from, to);
        if (std::abs(to - from) > 1) move_layer(crews, to, from);
      }
    }
  }

  void resize_microbatches(const Group& crews) {
    for (const int step : {-1, 1, 2}) {
      PlanDraft& changed = found_.emplace_back(draft_);
      for (const std::size_t index : crews) {
        Crew& crew = changed.crews[index];
        const std::vector<int> sizes = divisors_of(crew.batch());
        const auto at = std::ranges::find(sizes, crew.micro_batch) - sizes.begin();
        crew.micro_batch = sizes[std::clamp<std::ptrdiff_t>(at + step, 0, std::ssize(sizes) - 1)];
        crew.microbatches = sizes.back() / crew.micro_batch;
      }
    }
  }

  void move_layer(const Group& crews, int from, int to) {
    // Even a middle stage of a transformer may be emptied, as it still lets one more microbatch be under way.
    const int least = space_.problem->training().model.transformer() != nullptr ? 0 : 1;
    PlanDraft changed = draft_;
    for (const std::size_t index : crews) {
      std::vector<int>& layers = changed.crews[index].layers;
      ++layers[to];
      if (--layers[from] < least) return;
    }
    found_.push_back(std::move(changed));
  }

  /// Keeps the size of its microbatches, or else their number, or else takes the next smaller size.
  [[nodiscard]] bool set_batch(Crew& crew, int batch) const {
    if (batch < 1 || (given_.micro_batch && batch % crew.micro_batch != 0)) return false;
    if (batch % crew.micro_batch != 0 && batch % crew.microbatches == 0) crew.micro_batch = batch / crew.microbatches;
    while (batch % crew.micro_batch != 0) --crew.micro_batch;
    crew.microbatches = batch / crew.micro_batch;
    return true;
  }

  /// Every member of one crew gives up as many samples, and those of the other take them in turn.
  void move_samples(std::size_t from, std::size_t to) {
    const Crew& giver = draft_.crews[from];
    const Crew& taker = draft_.crews[to];
    const int round = draft_.options.ordering.virtual_stages > 1 ? layout_.deepest : 1;
    const int common_size = std::lcm(giver.micro_batch, taker.micro_batch) * round;
    for (const int samples : std::set{1, 2, giver.micro_batch, taker.micro_batch, common_size, giver.microbatches}) {
      PlanDraft changed = draft_;
      Crew busier = taker;
      const int batch = taker.batch() + giver.count / taker.count * samples;
      busier.count = giver.count % taker.count;
      changed.crews[to].count -= busier.count;
      if (!set_batch(changed.crews[from], giver.batch() - samples) || !set_batch(changed.crews[to], batch)) continue;
      if (busier.count > 0 && !set_batch(changed.crews.emplace_back(busier), batch + samples)) continue;
      found_.push_back(std::move(changed));
    }
  }

  const PlanDraft& draft_;
  PlanLayout& layout_;
  Estimator& estimator_;
  const Space& space_;
  const GivenKeys& given_;
  std::vector<PlanDraft> found_;
};

}  // namespace

std::vector<PlanDraft> nearby_drafts(const PlanDraft& draft, PlanLayout& layout, Estimator& estimator,
                                     const Space& space) {
  return Mover(draft, layout, estimator, space).list();
}

}  // namespace gputwin::study
