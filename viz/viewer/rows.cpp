#include "viz/viewer/rows.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace gputwin::viz {
namespace {

using Type = Row::Type;

/// A window holds about this many rows.
constexpr std::size_t few_rows = 30;

/// Under its node's row, "node-3:0 H100" is "0 H100".
std::string label_of(const LoadedGpu& gpu) {
  if (!gpu.slice.empty()) return gpu.slice;
  return gpu.name.starts_with(gpu.node + ":") ? gpu.name.substr(gpu.node.size() + 1) : gpu.name;
}

/// The streams of a recorded run have numbers, which the GPU's row would hide.
std::string lane_remark(const LoadedLane& lane) { return lane.name.starts_with("stream") ? ", " + lane.name : ""; }

/// A folded node whose GPUs all do the same shows the work of one.
void summarise_node(const LoadedTimeline& timeline, Row& node) {
  const LoadedGpu& first = timeline.gpus[node.gpus.front()];
  const auto for_all = [&](auto test) {
    return std::ranges::all_of(node.gpus, [&](int gpu) { return test(timeline.gpus[gpu]); });
  };
  if (!first.work.empty() && for_all([&](const LoadedGpu& gpu) { return timeline.do_the_same(first, gpu); }))
    node.lane = first.work.front();
  if (!first.type.empty() && for_all([&](const LoadedGpu& gpu) { return gpu.type == first.type; }))
    node.label += ", " + first.type;
}

}  // namespace

Rows::Rows(const LoadedTimeline& timeline) : row_of_lane_(timeline.lanes.size()) {
  const int heading = timeline.counters.empty() ? Row::absent : add({.type = Type::counters, .label = "Counters"});
  for (int counter = 0; counter < std::ssize(timeline.counters); ++counter)
    add({.type = Type::counter, .label = timeline.counters[counter].name, .parent = heading, .counter = counter});
  int node = Row::absent;
  int card = Row::absent;
  for (int index = 0; index < std::ssize(timeline.gpus); ++index) {
    const LoadedGpu& gpu = timeline.gpus[index];
    const std::string node_name = gpu.node.empty() ? "GPUs" : gpu.node;
    if (node == Row::absent || rows_[node].label != node_name) node = add({.type = Type::node, .label = node_name});
    rows_[node].gpus.push_back(index);
    if (gpu.slice.empty()) {
      add_gpu(timeline, index, node);
      continue;
    }
    const std::string card_name = fmt::format("{} {}, MIG", gpu.card, gpu.type);
    if (card < node || rows_[card].label != card_name)
      card = add({.type = Type::card, .label = card_name, .parent = node});
    rows_[card].gpus.push_back(index);
    add_gpu(timeline, index, card);
  }
  for (Row& row : rows_) {
    if (row.type == Type::node) summarise_node(timeline, row);
    if (row.type == Type::gpu && timeline.lanes.size() <= few_rows)
      row.open = timeline.gpus[row.gpus.front()].lanes.size() > 1;
  }
  lay_out();
}

int Rows::add(Row row) {
  if (row.parent != Row::absent) {
    row.depth = rows_[row.parent].depth + 1;
    rows_[row.parent].has_children = true;
  }
  rows_.push_back(std::move(row));
  return static_cast<int>(rows_.size()) - 1;
}

void Rows::add_gpu(const LoadedTimeline& timeline, int index, int parent) {
  const LoadedGpu& gpu = timeline.gpus[index];
  // Its own row shows its work, so that a folded GPU still tells the most.
  const int own = gpu.work.empty() ? Row::absent : gpu.work.front();
  const bool shares = gpu.work.size() > 1;
  const int row = add({.type = Type::gpu,
                       .label = label_of(gpu) + (own == Row::absent ? "" : lane_remark(timeline.lanes[own])),
                       .parent = parent,
                       .lane = own,
                       .gpus = {index},
                       .open = shares || (index == 0 && gpu.lanes.size() > 1)});
  for (const int lane : gpu.lanes) {
    row_of_lane_[lane] = row;
    if (lane == own) continue;
    row_of_lane_[lane] =
        add({.type = Type::lane, .label = timeline.lanes[lane].name, .parent = row, .lane = lane, .gpus = {index}});
  }
  if (gpu.activity) add({.type = Type::activity, .label = "activity", .parent = row, .gpus = {index}});
}

void Rows::lay_out() {
  visible_.clear();
  positions_.assign(rows_.size(), Row::absent);
  std::vector<bool> shown(rows_.size());
  for (int row = 0; row < std::ssize(rows_); ++row) {
    const int parent = rows_[row].parent;
    shown[row] = wanted_.empty() ? parent == Row::absent || (shown[parent] && rows_[parent].open) : wanted_[row];
    if (shown[row]) {
      positions_[row] = static_cast<int>(visible_.size());
      visible_.push_back(row);
    } else if (parent != Row::absent) {
      positions_[row] = positions_[parent];
    }
  }
}

void Rows::toggle(int row) {
  rows_[row].open = !rows_[row].open;
  lay_out();
}

void Rows::set_open(Type type, bool open) {
  for (Row& row : rows_) row.open = row.type == type ? open : row.open;
  lay_out();
}

void Rows::reveal_lane(std::uint32_t lane) {
  for (int row = rows_[row_of_lane_[lane]].parent; row != Row::absent; row = rows_[row].parent) rows_[row].open = true;
  lay_out();
}

void Rows::filter(const Matches* matches) {
  wanted_.assign(matches == nullptr ? 0 : rows_.size(), false);
  for (std::size_t lane = 0; matches != nullptr && lane < row_of_lane_.size(); ++lane) {
    if (matches->by_lane[lane].empty()) continue;
    for (int row = row_of_lane_[lane]; row != Row::absent; row = rows_[row].parent) wanted_[row] = true;
  }
  lay_out();
}

}  // namespace gputwin::viz
