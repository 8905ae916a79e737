#include "study/plan/recipe.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "study/stable_order.hpp"

namespace gputwin::study {

Yard::Yard(const Space& space, const Inventory& inventory, const std::vector<double>& slowdowns)
    : space_(space), cluster_(space.problem->cluster()), slowdowns_(slowdowns) {
  GpuPool all{.price_per_hour = std::numeric_limits<double>::max()};
  for (const GpuPool& pool : inventory.pools) {
    if (!space.usable_types[pool.type]) continue;
    pools_.push_back(pool);
    all.gpus.insert(all.gpus.end(), pool.gpus.begin(), pool.gpus.end());
    all.rate = std::max(all.rate, pool.rate);
    all.price_per_hour = std::min(all.price_per_hour, pool.price_per_hour);
    for (const GpuId gpu : pool.gpus) has_stragglers_ |= slowdowns[gpu] != slowdowns[pool.gpus.front()];
  }
  std::ranges::sort(all.gpus);
  all.per_node = all.size();
  pools_.push_back(std::move(all));
}

std::vector<int> Yard::spare(const Recipe& recipe) const {
  std::vector<int> left;
  left.reserve(pools_.size());
  for (const GpuPool& pool : pools_) left.push_back(pool.size());
  for (const Chain& chain : recipe.chains) {
    for (const Berth& berth : chain.stages) left[berth.pool] -= berth.tp * recipe.cp * chain.count;
  }
  return left;
}

int Yard::most_of(const std::vector<Berth>& stages, const std::vector<int>& spare, int cp) const {
  std::map<Berth, int> berths;
  std::map<int, int> gpus;
  for (const Berth& berth : stages) {
    ++berths[berth];
    gpus[berth.pool] += berth.tp * cp;
  }
  int most = space_.problem->training().global_batch / space_.batchings.front().size;
  for (const auto& [berth, count] : berths) {
    most = std::min({most, pools_[berth.pool].seats(berth.tp * cp) / count, spare[berth.pool] / gpus[berth.pool]});
  }
  return std::max(0, most);
}

bool Yard::has_shapes_of(const Recipe& recipe) const {
  const Chain& first = recipe.chains.front();
  const bool ordered = first.stages.front().pool == in_order();
  if (!std::ranges::binary_search(space_.cps, recipe.cp)) return false;
  const bool plain = ordered && !recipe.by_speed && !recipe.pipelines_together;
  if (!plain && !space_.allows(Freedom::placement)) return false;
  // Under cp the pipelines have equal batches, so unlike ones would wait for the slowest.
  if (recipe.cp > 1 && recipe.chains.size() > 1) return false;
  const bool one_shape = !space_.allows(Freedom::stage_shapes) || !space_.allows(Freedom::placement) || recipe.cp > 1;
  return std::ranges::all_of(recipe.chains, [&](const Chain& chain) {
    const auto depth = std::ssize(chain.stages);
    return depth >= space_.least_depth && depth <= space_.most_depth &&
           (!one_shape || chain.stages.size() == first.stages.size()) &&
           std::ranges::all_of(chain.stages, [&](const Berth& berth) {
             return (berth.pool == in_order()) == ordered && std::ranges::binary_search(space_.tps, berth.tp) &&
                    (!one_shape || berth.tp == first.stages.front().tp);
           });
  });
}

std::optional<Recipe> Yard::tidied(Recipe recipe) const {
  std::map<std::vector<Berth>, int> counts;
  int dp = 0;
  bool deep = false;
  for (Chain& chain : std::exchange(recipe.chains, {})) {
    if (chain.count <= 0 || chain.stages.empty()) continue;
    dp += chain.count;
    deep |= chain.stages.size() > 1;
    counts[std::move(chain.stages)] += chain.count;
  }
  for (const auto& [stages, count] : counts) recipe.chains.push_back({stages, count});
  recipe.pipelines_together &= deep && dp > 1;
  recipe.by_speed &= has_stragglers_;
  if (dp == 0 || dp != space_.problem->given.dp.value_or(dp) || !has_shapes_of(recipe)) return std::nullopt;
  if (dp > space_.problem->training().global_batch / space_.batchings.front().size) return std::nullopt;
  const std::vector<int> left = spare(recipe);
  if (std::ranges::min(left) < 0) return std::nullopt;
  std::vector<bool> uses_type(space_.usable_types.size());
  int gpus = 0;
  for (int index = 0; index <= in_order(); ++index) {
    const GpuPool& pool = pools_[index];
    gpus += pool.size() - left[index];
    for (int i = 0; i < pool.size() - left[index]; ++i) uses_type[cluster_.gpus[pool.gpus[i]].type] = true;
  }
  return space_.admits_gpus(gpus, uses_type) ? std::optional(std::move(recipe)) : std::nullopt;
}

Figures Yard::bound(const Recipe& recipe) const {
  const std::vector<int> left = spare(recipe);
  double rate = 0;
  double price = 0;
  int gpus = 0;
  for (int index = 0; index <= in_order(); ++index) {
    const int used = pools_[index].size() - left[index];
    gpus += used;
    rate += pools_[index].rate * used;
    price += pools_[index].price_per_hour * used;
  }
  return {.step_time = Seconds(space_.problem->training().global_batch / rate), .price_per_hour = price, .gpus = gpus};
}

std::vector<std::vector<GpuId>> Yard::free_seats(const GpuPool& pool, int width, bool by_speed,
                                                 const std::vector<bool>& taken) const {
  const auto slowdown_of = [&](GpuId gpu) { return slowdowns_[gpu]; };
  const int span = width > pool.per_node ? pool.size() : pool.per_node;
  std::vector<std::vector<GpuId>> seats;
  std::vector<GpuId> free;
  for (auto node = pool.gpus.begin(); node != pool.gpus.end(); node += span) {
    free.clear();
    std::copy_if(node, node + span, std::back_inserter(free), [&](GpuId gpu) { return !taken[gpu]; });
    if (by_speed && width <= pool.per_node) sort_stably(free, slowdown_of);
    for (auto first = free.begin(); free.end() - first >= width; first += width) {
      std::ranges::sort(seats.emplace_back(first, first + width));
    }
  }
  if (by_speed) {
    sort_stably(seats,
                [&](const std::vector<GpuId>& seat) { return slowdown_of(std::ranges::max(seat, {}, slowdown_of)); });
  }
  return seats;
}

std::vector<Pipeline> Yard::place(const Recipe& recipe) const {
  std::vector<Pipeline> pipelines;
  // The widest stages choose first, as narrow ones fit anywhere.
  std::map<Berth, std::vector<std::pair<int, int>>, std::greater<>> wanted;
  for (const Chain& chain : recipe.chains) {
    const int first = static_cast<int>(pipelines.size());
    const int depth = static_cast<int>(chain.stages.size());
    pipelines.resize(first + chain.count, {.stages = std::vector<Stage>(depth)});
    for (int i = 0; i < chain.count * depth; ++i) {
      const int stage = recipe.pipelines_together ? i % depth : i / chain.count;
      wanted[chain.stages[stage]].emplace_back(first + (recipe.pipelines_together ? i / depth : i % chain.count),
                                               stage);
    }
  }
  std::vector<bool> taken(cluster_.gpus.size());
  for (const auto& [berth, stages] : wanted) {
    auto seats = free_seats(pools_[berth.pool], berth.tp * recipe.cp, recipe.by_speed, taken);
    if (seats.size() < stages.size()) return {};
    for (std::size_t i = 0; i < stages.size(); ++i) {
      for (const GpuId gpu : seats[i]) taken[gpu] = true;
      pipelines[stages[i].first].stages[stages[i].second].gpus = std::move(seats[i]);
    }
  }
  std::ranges::sort(pipelines, {}, [](const Pipeline& pipeline) { return pipeline.stages.front().gpus.front(); });
  return pipelines;
}

}  // namespace gputwin::study
