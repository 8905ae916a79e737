#include "study/plan/seeds.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace gputwin::study {
namespace {

/// 1, 2, 3, 4, 6, 8, 12, ... and the divisors of `whole`, up to `most`.
std::set<int> rungs(int whole, int most) {
  std::set<int> steps;
  for (int power = 1; power <= most; power *= 2) steps.insert({power, power * 3 / 2});
  for (const int divisor : divisors_of(whole)) steps.insert(divisor);
  steps.erase(steps.upper_bound(most), steps.end());
  return steps;
}

class Sower {
 public:
  explicit Sower(const Yard& yard) : yard_(yard), space_(yard.space()), all_(yard.spare({})) {}

  std::vector<Recipe> sow() {
    for (const int tp : space_.tps) {
      for (const int cp : space_.cps) one_pool(yard_.in_order(), tp, cp);
      if (!space_.allows(Freedom::placement)) continue;
      for (const int cp : space_.cps) {
        for (int pool = 0; pool < yard_.in_order(); ++pool) one_pool(pool, tp, cp);
        for (const std::vector<int>& pools : mixes()) {
          if (cp == 1) side_by_side(pools, tp);
          in_series(pools, tp, cp);
        }
      }
    }
    return std::move(recipes_);
  }

 private:
  /// The fastest few pools, and all but one.
  [[nodiscard]] std::set<std::vector<int>> mixes() const {
    std::vector<int> all(yard_.in_order());
    std::iota(all.begin(), all.end(), 0);
    std::set<std::vector<int>> found;
    for (const int pool : all) {
      std::vector<int> others = all;
      std::erase(others, pool);
      if (others.size() > 1) found.insert(others);
      if (pool > 0) found.emplace(all.begin(), all.begin() + pool + 1);
    }
    return found;
  }

  [[nodiscard]] std::set<int> depths(int seats) const {
    if (space_.least_depth == space_.most_depth) return {space_.least_depth};
    return rungs(seats, std::min(seats, space_.most_depth));
  }

  /// Over a network, a stage is worth trying only in a pool whose nodes are small.
  [[nodiscard]] Berth berth_in(int pool, int tp) const {
    if (!space_.allows(Freedom::stage_shapes)) return {pool, tp};
    const auto wider = std::ranges::upper_bound(space_.tps, std::min(tp, yard_.pool(pool).per_node));
    return {pool, wider == space_.tps.begin() ? tp : *std::prev(wider)};
  }

  void add(const std::vector<Chain>& chains, int cp = 1) {
    const bool ordered = chains.front().stages.front().pool == yard_.in_order();
    recipes_.push_back({chains, cp, false, !ordered});
    if (space_.allows(Freedom::placement) && !ordered) recipes_.push_back({chains, cp, true, true});
  }

  void one_pool(int pool, int tp, int cp) {
    const int seats = yard_.pool(pool).seats(tp * cp);
    for (const int depth : depths(seats)) {
      const std::vector<Berth> stages(depth, {pool, tp});
      const int most = yard_.most_of(stages, all_, cp);
      std::set<int> counts{most, most_with_equal_batches(most, space_), space_.problem->given.dp.value_or(1)};
      for (int count = 2; count < most && cp == 1; count *= 2) counts.insert(count);
      if (yard_.has_stragglers() && pool != yard_.in_order()) counts.insert({most - 1, most - 2});
      for (const int count : counts) add({{stages, count}}, cp);
    }
  }

  /// With `dp` given, the slowest pools lose pipelines first.
  void side_by_side(const std::vector<int>& pools, int tp) {
    int seats = 1;
    for (const int pool : pools) seats = std::max(seats, yard_.pool(pool).seats(berth_in(pool, tp).tp));
    for (const int depth : depths(seats)) {
      std::vector<Chain> chains;
      int left = space_.problem->given.dp.value_or(space_.problem->training().global_batch);
      for (const int pool : pools) {
        const Berth berth = berth_in(pool, tp);
        const int own_depth = std::clamp(yard_.pool(pool).seats(berth.tp), space_.least_depth, depth);
        Chain& chain = chains.emplace_back(Chain{std::vector(own_depth, berth)});
        left -= chain.count = std::min(left, yard_.most_of(chain.stages, all_, 1));
      }
      add(chains);
    }
  }

  void in_series(const std::vector<int>& pools, int tp, int cp) {
    int fewest = std::numeric_limits<int>::max();
    for (const int pool : pools) fewest = std::min(fewest, yard_.pool(pool).seats(berth_in(pool, tp).tp * cp));
    const auto& given = space_.problem->given.dp;
    for (const int count : given ? std::set{*given} : rungs(fewest, fewest)) {
      Chain chain{.count = count};
      for (const int pool : pools) {
        const Berth berth = berth_in(pool, tp);
        chain.stages.insert(chain.stages.end(), yard_.pool(pool).seats(berth.tp * cp) / count, berth);
      }
      chain.stages.resize(std::min<std::size_t>(chain.stages.size(), space_.most_depth));
      if (chain.stages.empty()) continue;
      add({chain}, cp);
      std::ranges::reverse(chain.stages);
      add({chain}, cp);
    }
  }

  const Yard& yard_;
  const Space& space_;
  /// By pool, all its GPUs.
  std::vector<int> all_;
  std::vector<Recipe> recipes_;
};

}  // namespace

std::vector<Recipe> seed_recipes(const Yard& yard) { return Sower(yard).sow(); }

int most_with_equal_batches(int most, const Space& space) {
  const int microbatches = space.problem->training().global_batch / space.batchings.front().size;
  while (most > 1 && (microbatches % most != 0 || most % space.eps.front() != 0)) --most;
  return most;
}

}  // namespace gputwin::study
