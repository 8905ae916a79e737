#include "study/plan/neighbours.hpp"

#include <algorithm>
#include <set>

#include "study/plan/seeds.hpp"

namespace gputwin::study {
namespace {

using Berths = std::vector<Berth>;

/// `length` stages from `first` on give way to `others`.
Berths spliced(Berths stages, int first, int length, const Berths& others) {
  stages.insert(stages.erase(stages.begin() + first, stages.begin() + first + length), others.begin(), others.end());
  return stages;
}

class Neighbourhood {
 public:
  Neighbourhood(const Recipe& recipe, const Yard& yard) : recipe_(recipe), yard_(yard), space_(yard.space()) {}

  std::vector<Recipe> list() {
    found_.emplace_back(recipe_).pipelines_together = !recipe_.pipelines_together;
    found_.emplace_back(recipe_).by_speed = !recipe_.by_speed;
    for (std::size_t chain = 0; chain < recipe_.chains.size(); ++chain) {
      recount(chain);
      reshape(chain);
      extend(chain);
      join_and_split(chain);
    }
    redepth_all();
    employ_spare(recipe_);
    return std::move(found_);
  }

 private:
  [[nodiscard]] int room_for(Recipe recipe, std::size_t chain) const {
    recipe.chains[chain].count = 0;
    return yard_.most_of(recipe.chains[chain].stages, yard_.spare(recipe), recipe.cp);
  }

  [[nodiscard]] std::vector<int> pools_to_add() const {
    if (recipe_.chains.front().stages.front().pool == yard_.in_order()) return {yard_.in_order()};
    std::vector<int> pools(yard_.in_order());
    for (int pool = 0; pool < yard_.in_order(); ++pool) pools[pool] = pool;
    return pools;
  }

  /// With as many pipelines as before, and with as many as there is room for.
  void rebuild(std::size_t chain, Berths stages) {
    Recipe changed = recipe_;
    changed.chains[chain].stages = std::move(stages);
    const int most = room_for(changed, chain);
    for (const int count : std::set{most, std::min(most, recipe_.chains[chain].count)}) {
      found_.emplace_back(changed).chains[chain].count = count;
    }
  }

  void recount(std::size_t chain) {
    const auto& [stages, count] = recipe_.chains[chain];
    const int most = room_for(recipe_, chain);
    const int node = std::max<int>(
        1, yard_.pool(stages.front().pool).per_node / stages.front().tp / static_cast<int>(stages.size()));
    const int tenth = std::max(node, count / 10 / node * node);
    for (const int other :
         std::set{0, count - 1, count + 1, count - node, count + node, count - tenth, count + tenth, count / 2,
                  count * 3 / 4, count * 3 / 2, count * 2, most, most_with_equal_batches(count - 1, space_)}) {
      if (other >= 0 && other <= most) found_.emplace_back(recipe_).chains[chain].count = other;
    }
    // The GPUs of one pipeline may do better in another build, as those beside a straggler do.
    Recipe fewer = recipe_;
    --fewer.chains[chain].count;
    employ_spare(fewer);
  }

  /// Changes each run of alike stages.
  void reshape(std::size_t chain) {
    const Berths& stages = recipe_.chains[chain].stages;
    const int depth = static_cast<int>(stages.size());
    for (int first = 0, length = 0; first < depth; first += length) {
      const Berth berth = stages[first];
      for (length = 1; first + length < depth && stages[first + length] == berth;) ++length;
      const auto replace = [&](int count, int tp) {
        rebuild(chain, spliced(stages, first, length, Berths(count, {berth.pool, tp})));
      };
      for (const int count : std::set{0, length / 2, length - 1, length + 1, length * 2}) replace(count, berth.tp);
      for (const int tp : space_.tps) {
        if (tp == berth.tp || tp > 2 * berth.tp || 2 * tp < berth.tp) continue;
        for (const int count : std::set{length, std::max(1, length * berth.tp / tp)}) replace(count, tp);
      }
      const Berths rest = spliced(stages, first, length, {});
      rebuild(chain, spliced(rest, 0, 0, Berths(length, berth)));
      rebuild(chain, spliced(rest, depth - length, 0, Berths(length, berth)));
    }
    // The two ends also hold the embedding and the head, so they may want other GPUs than the rest.
    for (const int end : std::set{0, depth - 1}) {
      const Berth berth = stages[end];
      rebuild(chain, spliced(spliced(stages, end, 1, {}), depth - 1 - end, 0, {berth}));
      rebuild(chain, spliced(stages, end, 1, {{berth.pool, berth.tp * 2}}));
      if (berth.tp % 2 == 0) rebuild(chain, spliced(stages, end, 1, Berths(2, {berth.pool, berth.tp / 2})));
    }
    rebuild(chain, {stages.rbegin(), stages.rend()});
  }

  void extend(std::size_t chain) {
    const auto& [stages, count] = recipe_.chains[chain];
    const std::vector<int> spare = yard_.spare(recipe_);
    for (const int pool : pools_to_add()) {
      for (const int tp : std::set{space_.tps.front(), stages.front().tp}) {
        if (spare[pool] < tp) continue;
        for (const int end : {0, static_cast<int>(stages.size())}) {
          const Berths longer = spliced(stages, end, 0, {{pool, tp}});
          const int extended = std::min(count, spare[pool] / tp);
          Recipe& changed = found_.emplace_back(recipe_);
          changed.chains[chain].count -= extended;
          changed.chains.push_back({longer, extended});
        }
      }
    }
  }

  void join_and_split(std::size_t chain) {
    const auto& [stages, count] = recipe_.chains[chain];
    for (std::size_t other = 0; other < recipe_.chains.size(); ++other) {
      const int pairs = other == chain ? std::min(1, count / 2) : std::min(count, recipe_.chains[other].count);
      Recipe& changed = found_.emplace_back(recipe_);
      changed.chains[chain].count -= pairs;
      changed.chains[other].count -= pairs;
      changed.chains.push_back({spliced(stages, 0, 0, recipe_.chains[other].stages), pairs});
    }
    for (auto cut = stages.begin() + 1; cut != stages.end(); ++cut) {
      if (*cut == *std::prev(cut)) continue;
      Recipe& changed = found_.emplace_back(recipe_);
      changed.chains[chain].stages.assign(stages.begin(), cut);
      changed.chains.push_back({{cut, stages.end()}, count});
    }
  }

  /// Sharding needs one depth, so that has to change in all pipelines at once.
  void redepth_all() {
    const int depth = static_cast<int>(recipe_.chains.front().stages.size());
    for (const int other : std::set{depth / 2, depth - 1, depth + 1, depth * 2}) {
      if (other < 1 || recipe_.chains.size() == 1) continue;
      Recipe& changed = found_.emplace_back(recipe_);
      for (Chain& chain : changed.chains)
        chain = {spliced(Berths(other, chain.stages.back()), 0, 1, {chain.stages[0]}), 0};
      for (std::size_t chain = 0; chain < changed.chains.size(); ++chain) {
        changed.chains[chain].count = room_for(changed, chain);
      }
    }
  }

  void employ_spare(const Recipe& base) {
    const std::vector<int> spare = yard_.spare(base);
    const int usual_depth = static_cast<int>(base.chains.front().stages.size());
    for (const int tp : space_.tps) {
      Berths all;
      for (const int pool : pools_to_add()) {
        const int seats = spare[pool] / tp;
        all.insert(all.end(), seats, {pool, tp});
        for (const int depth : std::set{1, usual_depth}) {
          const Berths stages(depth, {pool, tp});
          if (seats >= depth)
            found_.emplace_back(base).chains.push_back({stages, yard_.most_of(stages, spare, base.cp)});
        }
      }
      if (all.size() > 1) found_.emplace_back(base).chains.push_back({all, 1});
    }
  }

  const Recipe& recipe_;
  const Yard& yard_;
  const Space& space_;
  std::vector<Recipe> found_;
};

}  // namespace

std::vector<Recipe> neighbouring_recipes(const Recipe& recipe, const Yard& yard) {
  return Neighbourhood(recipe, yard).list();
}

}  // namespace gputwin::study
